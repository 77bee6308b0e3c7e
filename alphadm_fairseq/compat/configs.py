"""Carries fairseq's configuration code (dataclasses, hydra 1.0, antlr4) to Python 3.11 to 3.13."""

import dataclasses
import importlib
import pkgutil
import sys
import typing
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any


@contextmanager
def hashable_dataclasses() -> Iterator[None]:
    """Give the dataclasses that fairseq and hydra define in this context a hash.

    They use instances of dataclasses as field defaults. Python 3.11 takes every unhashable
    default for a mutable one, and refuses it.
    """
    original = dataclasses.dataclass

    def dataclass(cls: Any = None, /, **options: Any) -> Any:
        if cls is None:
            return lambda cls: dataclass(cls, **options)
        cls = original(cls, **options)
        if cls.__hash__ is None and cls.__module__.partition(".")[0] in ("fairseq", "hydra"):
            cls.__hash__ = object.__hash__
        return cls

    dataclasses.dataclass = dataclass
    try:
        yield
    finally:
        dataclasses.dataclass = original


def scan_plugins_without_find_module(plugins: Any) -> None:
    """Hydra loads its plugins with ``finder.find_module``, which Python 3.12 removed."""
    loader = SimpleNamespace(load_module=importlib.import_module)
    finder = SimpleNamespace(find_module=lambda name: loader)

    def walk_packages(*args: Any, **kwargs: Any) -> Iterator[tuple[Any, str, bool]]:
        for found in pkgutil.walk_packages(*args, **kwargs):
            yield finder, found.name, found.ispkg

    plugins.pkgutil = SimpleNamespace(walk_packages=walk_packages)


def provide_typing_io() -> None:
    """antlr4 and hydra's grammar import ``typing.io``, which Python 3.13 removed."""
    if "typing.io" not in sys.modules:
        module = sys.modules["typing.io"] = ModuleType("typing.io")
        vars(module).update(IO=typing.IO, TextIO=typing.TextIO, BinaryIO=typing.BinaryIO)
