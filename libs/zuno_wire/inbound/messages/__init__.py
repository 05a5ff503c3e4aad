"""Anthropic Messages, inbound."""
