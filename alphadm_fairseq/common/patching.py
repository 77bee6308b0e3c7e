"""Changes to other packages' objects, in memory."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


def patch(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace a function of `owner` by the decorated one, which is given the original first."""
    original = getattr(owner, name)

    def install(replacement: Callable[..., Any]) -> None:
        @functools.wraps(original)
        def patched(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        setattr(owner, name, patched)

    return install


@contextmanager
def replaced(owner: Any, **values: Any) -> Iterator[None]:
    """Set attributes of `owner` for the length of the block."""
    before = {name: getattr(owner, name) for name in values}
    try:
        for name, value in values.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(owner, name, value)
