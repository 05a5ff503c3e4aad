"""Anthropic Messages, directly, on Vertex and through Bedrock Invoke."""
