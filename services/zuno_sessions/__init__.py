"""Stores sessions: their messages, their prompt receipts and their event log.

It also decides who may write to one. A turn holds a lease that routing renews, and each of the
turn's commits is checked against it. Routing decides what a turn does.
"""
