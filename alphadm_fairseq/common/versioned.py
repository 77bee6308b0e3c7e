"""Reads a JSON file in one of our formats."""

import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from .errors import UserError

T = TypeVar("T")


def load(path: Path, version: int, build: Callable[[dict[str, Any]], T], remedy: str) -> T:
    """`version` is the newest that `build` reads. `remedy` is what to do about a damaged file."""
    try:
        record = json.loads(path.read_bytes())
        if record["version"] not in range(1, version + 1):
            raise UserError(
                f"{path} has format version {record['version']}, and this release reads up to "
                f"version {version}; upgrade alphadm-fairseq"
            )
        return build(record)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise UserError(f"{path} is damaged ({error!r}); {remedy}") from error


def instance(kind: Any, record: dict[str, Any], **parts: Any) -> Any:
    """A dataclass from its record. Fields that a later release has added are passed over."""
    known = {entry.name for entry in fields(kind)}
    return kind(**{name: record[name] for name in known & record.keys()} | parts)
