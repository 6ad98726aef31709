"""Reading `${file:…}`."""

import os
import stat

from contracts.format.reach import NotConfigured, Reach, Unset

MAX_BYTES = 64 * 1024
_REMEMBERED = 4
# By path, the latest last. A provider may quote a value after it was replaced.
_seen: dict[str, tuple[str, ...]] = {}


def read(path: str, reach: Reach) -> str:
    try:
        try:
            content = _content(path, reach)
        except (FileNotFoundError, NotConfigured):
            # Kubernetes swaps a link and deletes its old target, maybe while it is being followed.
            content = _content(path, reach)
        value = content.decode("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        kind = Unset if isinstance(error, FileNotFoundError) else NotConfigured
        raise kind(f"The file {path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise NotConfigured(f"The file {path} is not UTF-8 text.") from None
    if not value.strip():
        # No default stands in here: a file that is rewritten in place is empty for a moment.
        raise NotConfigured(f"The file {path} is empty.")
    reach.require_not_ours(f"The file {path}", value)
    if value not in (seen := held_by(path)):
        _seen[path] = (*seen[1 - _REMEMBERED :], value)
    return value


def held_by(path: str) -> tuple[str, ...]:
    """What this process has lately read from it."""
    return _seen.get(path, ())


def _content(path: str, reach: Reach) -> bytes:
    real = reach.require_file(path, f"The file {path}")
    # Without O_NONBLOCK, opening a pipe would wait for a writer.
    descriptor = os.open(real, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise NotConfigured(f"{path} is not a plain file.")
        content = os.read(descriptor, MAX_BYTES + 1)
    finally:
        os.close(descriptor)
    if len(content) > MAX_BYTES:
        raise NotConfigured(f"The file {path} is larger than {MAX_BYTES // 1024} KiB.")
    return content
