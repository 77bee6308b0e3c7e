"""Reads a sweep's TOML file. An error names the key."""

import difflib
import itertools
import shlex
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from ..common.errors import UserError
from ..text.reader import Text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

VERSION = 1
T = TypeVar("T")


def _flags(text: object) -> list[str]:
    if isinstance(text, str) and all(word.startswith("-") for word in shlex.split(text)[:1]):
        return shlex.split(text)
    raise ValueError('expected text with flags, such as "--lr 1"')


def _distinct(values: list[T]) -> list[T]:
    if not values or len(set(values)) != len(values):
        raise ValueError("expected one value or more, and none twice")
    return values


def _suggestion(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name, known, 1)
    return f"did you mean {close[0]!r}?" if close else f"expected one of {list(known)}"


Flags = Annotated[list[str], BeforeValidator(_flags)]
Several = Annotated[list[T], AfterValidator(_distinct)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class System(NamedTuple):
    """A table under ``systems``, at one point of its grid."""

    name: str
    table: str
    flags: list[str]
    seeds: list[int]
    start_from: str | None


class _Table(BaseModel, strict=True, extra="forbid"):
    train: Flags = []
    grid: dict[str, Several[str | int | float]] = {}
    seeds: Several[Seed] = []
    start_from: str = ""

    def points(self, name: str, seeds: list[int]) -> Iterator[System]:
        axes = [[(flag.lstrip("-"), x) for x in values] for flag, values in self.grid.items()]
        for point in itertools.product(*axes):
            label = ", ".join(f"{flag} {value}" for flag, value in point)
            flags = [*self.train, *(f"--{flag}={value}" for flag, value in point)]
            title = f"{name} ({label})" if label else name
            yield System(title, name, flags, self.seeds or seeds, self.start_from or None)


class Config(BaseModel, strict=True, extra="forbid"):
    version: int = VERSION
    data: Annotated[Path, Field(strict=False), AfterValidator(Path.expanduser)]
    seeds: Several[Seed] = [1, 2, 3]
    train: Flags = []
    generate: Flags = []
    beams: Several[Annotated[int, Field(ge=1)]] = [1, 10]
    splits: Several[Literal["valid", "test"]] = ["valid", "test"]
    average: Annotated[int, Field(ge=0)] = 0
    tune_lenpen: bool = False
    baselines: Several[str] = []
    systems: dict[str, _Table] = {}
    submitit: dict[str, Any] = {}
    _path: Path

    @property
    def path(self) -> Path:
        return self._path

    def error(self, key: str, message: str) -> UserError:
        return UserError(f"{self.path}: {key}: {message}")

    def expanded(self) -> dict[str, System]:
        """By name, a system for each point of each table's grid."""
        found: dict[str, System] = {}
        for system in (x for y, table in self.systems.items() for x in table.points(y, self.seeds)):
            key, start = f"systems.{system.table}", system.start_from
            if not system.table.strip() or not system.table.isprintable():
                raise self.error(f"systems.{system.table!r}", "give a name of one visible line")
            if system.name in found:
                raise self.error(key, f"{system.name!r} is named twice; rename one")
            if start and start not in found:
                hint = _suggestion(start, found)
                raise self.error(f"{key}.start_from", f"no system above it is {start!r}; {hint}")
            if start and (lacking := set(system.seeds) - set(found[start].seeds)):
                raise self.error(f"{key}.seeds", f"{start!r} has no seed {min(lacking)}")
            found[system.name] = system
        return found


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    keys = [*itertools.takewhile(lambda x: isinstance(x, str), first["loc"])]
    known = (_Table if len(keys) > 1 else Config).model_fields
    reason = {
        "extra_forbidden": f"unknown key; {_suggestion(str(keys[-1]), known)}",
        "missing": "missing; name the prepared folder here, or give --data",
        "model_type": "expected a table, as under [systems.NAME]",
    }.get(first["type"], f"{first['msg'].removeprefix('Value error, ')}; got {first['input']!r}")
    return f"{'.'.join(map(str, keys))}: {reason[0].lower()}{reason[1:]}"


def load(path: Path, data: Path | None = None) -> Config:
    """`data` takes the place of the file's own."""
    lines = (line.rstrip("\r\n") for line in Text(path).uncleaned())
    try:
        values = tomllib.loads("\n".join(lines).removeprefix("\ufeff"))
        if (version := values.get("version", VERSION)) != VERSION:
            raise UserError(
                f"{path}: version: this release reads version {VERSION}, and not {version!r}; "
                "upgrade alphadm-fairseq"
            )
        config = Config.model_validate(values | ({"data": data} if data else {}))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not TOML: {error}; see docs/sweeps.md") from error
    except ValidationError as error:
        raise UserError(f"{path}: {_explain(error)}") from error
    config._path = path
    if not (names := list(config.expanded())):
        raise config.error("systems", "there is none; add a table such as [systems.alphadm]")
    for name in config.baselines:
        if name not in names:
            raise config.error("baselines", f"there is no {name!r}; {_suggestion(name, names)}")
    if config.tune_lenpen and "valid" not in config.splits:
        raise config.error("tune_lenpen", 'it needs "valid" among the splits; add that')
    config.baselines = config.baselines or names[:1]
    config.beams.sort()
    config.splits.sort(key="test".__eq__)
    return config
