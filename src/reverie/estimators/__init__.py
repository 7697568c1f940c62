"""The public classes. They encode input, assemble the core's parts, and decode results."""
