"""Chat Completions, inbound."""
