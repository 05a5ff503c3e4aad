"""The `zuno` command. Each module parses, calls a service over the bus, and prints."""
