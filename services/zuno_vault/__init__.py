"""Keeps secrets encrypted, each bound to its owner and provider, and leases their renewal.

It owns the key and its rotation. What a secret means is the auth service's business.
"""
