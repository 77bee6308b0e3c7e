"""Runs a mend at the moment that a given module is imported."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Around = Mapping[str, Callable[[], AbstractContextManager[None]]]
After = Mapping[str, Sequence[Callable[[Any], None]]]


class _MendingFinder:
    """Finds the listed modules through the other finders, and wraps their execution."""

    # A mark and not isinstance: this file can be loaded under two package names (see startup.py).
    mends_fairseq = True

    def __init__(self, around: Around, after: After) -> None:
        self.around, self.after = around, after

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.around and name not in self.after:
            return None
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec is not None:
                    spec.loader = _MendingLoader(spec.loader, self)  # type: ignore[assignment]
                    return spec
        return None

    def mend(self, module: ModuleType) -> None:
        for mend in self.after.get(module.__name__, ()):
            mend(module)


class _MendingLoader:
    """A module's real loader, with the mends around ``exec_module``."""

    def __init__(self, loader: Any, finder: _MendingFinder) -> None:
        self._loader, self._finder = loader, finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        with self._finder.around.get(module.__name__, nullcontext)():
            self._loader.exec_module(module)
        self._finder.mend(module)


def is_installed() -> bool:
    return any(getattr(finder, "mends_fairseq", False) for finder in sys.meta_path)


def install(around: Around, after: After) -> None:
    """Execute each module of `around` inside its context, and pass each of `after` to its mends."""
    finder = _MendingFinder(around, after)
    sys.meta_path.insert(0, finder)
    for name in after:
        if name in sys.modules:
            finder.mend(sys.modules[name])
