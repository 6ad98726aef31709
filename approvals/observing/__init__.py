"""Observing a tool: its calls are sent at once, and what would have held them is recorded."""
