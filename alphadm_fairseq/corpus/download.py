"""Fetches a file and checks its SHA-256."""

import hashlib
import http.client
import urllib.request
from pathlib import Path

from ..common.errors import UserError, writing
from ..common.progress import progress

_BLOCK = 1 << 16
_PATIENCE = 60  # seconds without a byte


def download(url: str, path: Path) -> None:
    remedy = "try again, give another --url, or fetch the archive yourself and give its path"
    if not url.startswith(("https://", "http://")):
        raise UserError(f"--url {url} must begin with https:// or http://")
    try:
        with (
            writing(path.parent),
            urllib.request.urlopen(url, timeout=_PATIENCE) as reply,
            path.open("wb") as file,
        ):
            size = reply.length
            with progress(None, "downloading", size, "B") as bar:
                while block := reply.read(_BLOCK):
                    bar.update(file.write(block))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UserError(f"could not download {url} ({error}); {remedy}") from error
    if size is not None and (received := path.stat().st_size) < size:
        raise UserError(f"{url} broke off after {received:,} of {size:,} bytes; {remedy}")


def require_checksum(path: Path, expected: str, name: str) -> None:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            digest.update(block)
    if digest.hexdigest() != expected.lower():
        raise UserError(
            f"{name} has the SHA-256 {digest.hexdigest()}, and not {expected}; "
            "fetch it again, or, if you trust this file, give its checksum with --sha256"
        )
