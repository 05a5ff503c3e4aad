"""Provider logins, the precedence of credentials, and the refresh of ChatGPT tokens.

It is the vault's only caller, and hands secrets to workers alone. It stores nothing itself.
"""
