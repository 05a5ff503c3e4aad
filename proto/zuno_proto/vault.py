"""The vault service: encrypted credentials. Only auth may call it."""
