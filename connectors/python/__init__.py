"""Python functions as tools. Each returns one of the outcomes exported here."""

from connectors.python.calling import PythonTransport, seconds_left, secret
from connectors.python.outcomes import Accepted, Failed, Partial, Retry, Succeeded, Unknown

__all__ = [
    "Accepted",
    "Failed",
    "Partial",
    "Retry",
    "Succeeded",
    "Unknown",
    "seconds_left",
    "secret",
    "transport",
]

transport = PythonTransport()
