"""A schema's regular expressions, run for a bounded time and without holding other threads up."""

import pickle
import subprocess
import sys
from functools import lru_cache

import regex

from contracts.schemas import time_limit

# For one pattern against one short text.
MAX_SECONDS = 0.25
# The engine writes out what must be repeated.
MAX_REPEATS = 100_000
# The engine may pass over a text hundreds of times between two looks at the clock.
# A longer one is therefore searched by a process, which can be ended.
_LONGEST_IN_PROCESS = 500_000
_SEARCH = "import pickle, regex, sys; print(bool(regex.search(*pickle.load(sys.stdin.buffer))))"
_PART = regex.compile(r"\\[pPN]\{[^}]*\}|\\.|\[(?:\\.|[^]\\])*\]|\{(\d+)(?:,\d*)?\}|(?s:.)")
_JAVASCRIPT = regex.compile(
    r"\\u\{(?<point>[0-9A-Fa-f]{1,6})\}|\\k<(?<group>\w+)>|\\c(?<control>[A-Za-z])|\\."
    r"|(?<anything>\[\^\](?![^[]*\]))"
)


class SlowPattern(TimeoutError):
    def __init__(self, pattern: str, text: str) -> None:
        self.pattern, self.text = pattern, text


def matches(pattern: str, text: str) -> bool:
    seconds = time_limit.seconds_left()
    try:
        if len(text) > _LONGEST_IN_PROCESS:
            own = compiled(pattern).pattern
            command, asked = [sys.executable, "-P", "-c", _SEARCH], pickle.dumps((own, text))
            return b"True" in subprocess.check_output(command, input=asked, timeout=seconds)
        seconds = min(seconds, MAX_SECONDS + len(text) / 1e6)
        return bool(compiled(pattern).search(text, concurrent=True, timeout=seconds))
    except (TimeoutError, MemoryError, subprocess.SubprocessError):
        raise SlowPattern(pattern, text) from None


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> regex.Pattern[str]:
    """Raises regex.error."""
    pattern = _JAVASCRIPT.sub(_from_javascript, pattern)
    if _repeats(pattern) > MAX_REPEATS:
        raise regex.error(f"it demands more than {MAX_REPEATS:,} repeats")
    return regex.compile(pattern)


def _from_javascript(found: regex.Match[str]) -> str:
    """JSON Schema's patterns are JavaScript's, and the engine spells these few otherwise."""
    if found["point"]:
        return f"\\U{found['point']:0>8}"
    if found["group"]:
        return f"(?P={found['group']})"
    if found["control"]:
        return f"\\x{ord(found['control']) % 32:02x}"
    return "(?s:.)" if found["anything"] else found[0]


def _repeats(pattern: str) -> int:
    sizes, last = [0], 0
    for part in _PART.finditer(pattern):
        if part[0] == "(":
            sizes.append(0)
            continue
        if part[1]:
            last *= max(int(part[1]) - 1, 0)
        else:
            last = sizes.pop() if part[0] == ")" and sizes[1:] else 1
        sizes[-1] += last
    return sum(sizes)
