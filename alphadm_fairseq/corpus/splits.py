"""Ways to hold pairs out of the training text."""

import hashlib
import heapq
from collections.abc import Callable, Iterable, Sequence

from ..common.errors import UserError

# Sees the tokenised sources, and returns a function that is then given them again in order and
# names the split of each, or None for a pair to drop.
HoldOut = Callable[[Iterable[str]], Callable[[int, str], str | None]]

_MOST = 1000  # pairs in a held-out set
_ONE_IN = 20


def every_nth(step: int, split: str) -> HoldOut:
    return lambda sources: lambda number, source: "train" if number % step else split


def by_hash(splits: Sequence[str]) -> HoldOut:
    """5% of the pairs for each split, and at most 1,000: the sources with the lowest hashes.

    The choice does not depend on the order of the lines. Other pairs with a held-out source are
    dropped, so nothing that is scored has been trained on.
    """

    def choose(sources: Iterable[str]) -> Callable[[int, str], str | None]:
        lowest: set[bytes] = set()
        room, total = _MOST * len(splits) + 1, 0
        for source in sources:
            total += 1
            lowest.add(_hash(source))
            if len(lowest) > 2 * room:
                lowest = set(heapq.nsmallest(room, lowest))
        if len(lowest) <= len(splits):
            raise UserError(
                f"there are too few different training pairs ({len(lowest)}) to hold some out; "
                "give more text, or --valid"
            )
        size = max(1, min(_MOST, total // _ONE_IN, (len(lowest) - 1) // len(splits)))
        chosen = sorted(lowest)[: size * len(splits)]
        places: dict[bytes, str | None] = {
            key: splits[rank % len(splits)] for rank, key in enumerate(chosen)
        }

        def place(number: int, source: str) -> str | None:
            key = _hash(source)
            if key not in places:
                return "train"
            split, places[key] = places[key], None
            return split

        return place

    return choose


def _hash(source: str) -> bytes:
    return hashlib.blake2b(source.encode(), digest_size=12).digest()
