"""Runners: remote workers that run their owners' functions, and reach Oncely over HTTP."""
