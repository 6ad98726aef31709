"""The routes that runners call."""
