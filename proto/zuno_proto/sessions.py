"""The sessions service: sessions, messages, prompt receipts and the event log."""
