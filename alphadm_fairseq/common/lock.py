"""One live process for each output folder."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import UserError


@contextmanager
def exclusive(folder: Path, name: str = ".lock") -> Iterator[None]:
    """Hold `folder` for the block. The system ends the lock with its process, however that ends."""
    path = folder / name
    try:
        held = FileLock(path).acquire(blocking=False)
    except Timeout:
        holder = path.read_text("utf-8") or "another process"
        raise UserError(
            f"{folder} is in use by {holder}; wait for it, stop it, or give another folder"
        ) from None
    with held:
        since = time.strftime("%Y-%m-%d %H:%M:%S")
        path.write_text(f"process {os.getpid()} on {socket.gethostname()} since {since}", "utf-8")
        try:
            yield
        finally:
            path.write_text("", "utf-8")
