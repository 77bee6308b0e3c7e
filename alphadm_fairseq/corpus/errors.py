"""The error that commands print as one line, without a traceback."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(Exception):
    """A user's file or flag cannot be used. The message names it, and the remedy."""


@contextmanager
def writing(place: Path | str) -> Iterator[None]:
    """Name `place` if its disk fills up: the error of a failed write has no path."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise InputError(
            f"cannot write to {place} ({error.strerror}); free some space there, and run it again"
        ) from error
