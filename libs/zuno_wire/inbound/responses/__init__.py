"""OpenAI Responses, inbound."""
