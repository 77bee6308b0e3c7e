"""The one error for what a user can put right, and the one line that reports it."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class UserError(RuntimeError):
    """The message names the file, line or flag at fault, and the remedy."""

    def line(self, program: str) -> str:
        return f"{program}: error: {self}"


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@contextmanager
def writing(place: Path | str) -> Iterator[None]:
    """Name `place` if its disk fills up: the error of a failed write has no path."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise UserError(
            f"cannot write to {place} ({error.strerror}); free some space there, and run it again"
        ) from error
