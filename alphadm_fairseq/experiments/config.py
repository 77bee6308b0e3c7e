"""Reads a sweep's TOML file, and refuses a mistake in it by its key."""

import difflib
import itertools
import shlex
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..corpus.errors import InputError
from ..corpus.reader import Text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

VERSION = 1
SPLITS = ("valid", "test")
_KEYS = "version data seeds train generate beams splits baselines systems submitit".split()
_SYSTEM_KEYS = "train grid seeds start_from".split()


@dataclass(frozen=True)
class System:
    """A table under ``systems``, at one point of its grid."""

    name: str
    table: str
    flags: list[str]
    seeds: list[int]
    start_from: str | None


@dataclass(frozen=True)
class Config:
    path: Path
    data: Path
    train: list[str]
    generate: list[str]
    beams: list[int]
    splits: list[str]
    baselines: list[str]
    systems: list[System]
    submitit: dict[str, Any]

    def error(self, key: str, message: str) -> InputError:
        return InputError(f"{self.path}: {key}: {message}")


class _Table:
    def __init__(self, path: Path, key: str, values: object, known: Collection[str] = ()) -> None:
        self.path, self.prefix = path, f"{key}." if key else ""
        if not isinstance(values, dict):
            raise InputError(f"{path}: {key}: expected a table, as under [{key}]")
        self.values: dict[str, Any] = values
        for name in values:
            if known and name not in known:
                raise self.error(name, f"unknown key; {_suggestion(name, known)}")

    def error(self, key: str, message: str) -> InputError:
        return InputError(f"{self.path}: {self.prefix}{key}: {message}")

    def table(self, key: str, known: Collection[str] = ()) -> "_Table":
        return _Table(self.path, self.prefix + key, self.values.get(key, {}), known)

    def text(self, key: str) -> str:
        value = self.values.get(key, "")
        if not isinstance(value, str):
            raise self.error(key, f"expected text in quotes, but got {value!r}")
        return value

    def flags(self, key: str) -> list[str]:
        try:
            words = shlex.split(self.text(key))
        except ValueError as error:
            raise self.error(key, f"{str(error).lower()}; quote flags as in a shell") from error
        if words and not words[0].startswith("-"):
            raise self.error(key, f"expected flags, but it starts with {words[0]!r}")
        return words

    def list_of(self, key: str, kinds: Collection[type], default: list[Any]) -> list[Any]:
        values = self.values.get(key, default)
        if not isinstance(values, list) or any(type(value) not in kinds for value in values):
            example = ["a", "b"] if int not in kinds else [1, 2]
            raise self.error(key, f"expected a list such as {example}, but got {values!r}")
        if len(set(values)) != len(values) or not values:
            raise self.error(key, f"expected one value or more, and none twice, but got {values}")
        return values

    def numbers(self, key: str, lowest: int, default: list[int]) -> list[int]:
        values = self.list_of(key, [int], default)
        if not all(lowest <= value < 2**31 for value in values):
            raise self.error(key, f"expected numbers from {lowest} to 2^31 − 1, but got {values}")
        return values


def _suggestion(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name, known, 1)
    return f"did you mean {close[0]!r}?" if close else f"expected one of {list(known)}"


def _grid_points(name: str, table: _Table, seeds: list[int]) -> Iterator[System]:
    grid = table.table("grid")
    axes = [
        [(flag.lstrip("-"), str(value)) for value in grid.list_of(flag, [int, float, str], [])]
        for flag in grid.values
    ]
    for point in itertools.product(*axes):
        label = ", ".join(f"{flag} {value}" for flag, value in point)
        yield System(
            name=f"{name} ({label})" if label else name,
            table=name,
            flags=[*table.flags("train"), *(f"--{flag}={value}" for flag, value in point)],
            seeds=table.numbers("seeds", 0, seeds),
            start_from=table.text("start_from") or None,
        )


def _systems(top: _Table) -> list[System]:
    tables, seeds = top.table("systems"), top.numbers("seeds", 0, [1, 2, 3])
    found: dict[str, System] = {}
    for name in tables.values:
        if not name.strip() or not name.isprintable():
            raise tables.error(repr(name), "a system's name must be one line of visible text")
        table = tables.table(name, _SYSTEM_KEYS)
        for system in _grid_points(name, table, seeds):
            if system.name in found:
                raise tables.error(name, f"{system.name!r} is named twice; rename one")
            if (start := system.start_from) is not None:
                if start not in found:
                    hint = _suggestion(start, found)
                    raise table.error("start_from", f"no system above it is {start!r}; {hint}")
                if lacking := sorted(set(system.seeds) - set(found[start].seeds)):
                    raise table.error("seeds", f"{start!r} has no seed {lacking[0]} to start from")
            found[system.name] = system
    if not found:
        raise top.error("systems", "there is none; add a table such as [systems.alphadm]")
    return list(found.values())


def load(path: Path, data: Path | None = None) -> Config:
    """`data` takes the place of the file's own."""
    lines = (line.rstrip("\r\n") for line in Text(path).uncleaned())
    try:
        values = tomllib.loads("\n".join(lines).removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not TOML: {error}; see docs/sweeps.md") from error
    if (version := values.get("version", VERSION)) != VERSION:
        raise InputError(
            f"{path}: version: this release reads version {VERSION}, and not {version!r}; "
            "upgrade alphadm-fairseq"
        )
    top = _Table(path, "", values, _KEYS)
    if data is None and not top.text("data"):
        raise top.error("data", "missing; name the prepared folder here, or give --data")
    systems = _systems(top)
    names = [system.name for system in systems]
    baselines = top.list_of("baselines", [str], names[:1])
    splits = top.list_of("splits", [str], list(SPLITS))
    for key, given, known in (("baselines", baselines, names), ("splits", splits, SPLITS)):
        for name in given:
            if name not in known:
                raise top.error(key, f"there is no {name!r}; {_suggestion(name, known)}")
    return Config(
        path=path,
        data=data or Path(top.text("data")).expanduser(),
        train=top.flags("train"),
        generate=top.flags("generate"),
        beams=sorted(top.numbers("beams", 1, [1, 10])),
        splits=[split for split in SPLITS if split in splits],
        baselines=baselines,
        systems=systems,
        submitit=top.table("submitit").values,
    )
