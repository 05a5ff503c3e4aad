"""OpenAI Responses, as also spoken by Azure, xAI, Bedrock Mantle and the ChatGPT backend."""
