"""Chat Completions, with the additions of OpenRouter and the other compatible vendors."""
