"""Progress on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str, total: int | None, unit: str) -> Any:
    """A live bar on a terminal. A log gets an update every half minute, and none for short work."""
    pace = {"leave": False} if sys.stderr.isatty() else {"delay": 30, "mininterval": 30}
    return tqdm(items, desc=label, total=total, unit=unit, unit_scale=True, **pace)
