"""Tenants, agents, people, their keys and their roles."""

DEFAULT_TENANT = "default"
