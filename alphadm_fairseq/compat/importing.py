"""Runs a patch at the moment that a given module is imported."""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_around: dict[str, Callable[[], AbstractContextManager[None]]] = {}
_after: dict[str, list[Callable[[Any], object]]] = {}


def around_import(name: str, context: Callable[[], AbstractContextManager[None]]) -> None:
    """Execute the module `name` inside `context`."""
    _around[name] = context


def after_import(name: str, apply: Callable[[Any], object]) -> None:
    """Pass the module `name` to `apply`: now if it is loaded, or else as soon as it is."""
    if sys.modules.get(name):  # None there blocks the import.
        apply(sys.modules[name])
    else:
        _after.setdefault(name, []).append(apply)


class _Finder:
    """Finds the listed modules through the other finders, and wraps their execution."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _around and name not in _after:
            return None
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec is not None:
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                    return spec
        return None


class _Loader:
    """A module's real loader, with the patches around ``exec_module``."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        with _around.get(module.__name__, nullcontext)():
            self._loader.exec_module(module)
        for apply in _after.get(module.__name__, ()):
            apply(module)


sys.meta_path.insert(0, _Finder())
