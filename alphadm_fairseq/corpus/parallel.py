"""A map over several processes that keeps its order and reads only a little ahead.

The pool is PyTorch's DataLoader. The standard library's pools read all of their input first, and
their workers, like joblib's, print tracebacks on Ctrl-C or outlive a parent that is killed.
"""

import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TypeVar

from torch.utils.data import DataLoader

from ..common.processes import STOP_SIGNALS

A = TypeVar("A")
B = TypeVar("B")

CHUNK = 500  # items that a worker is given at once


def ordered_map(function: Callable[[A], B], items: Iterable[A], workers: int) -> Iterator[B]:
    if workers < 2:
        return map(function, items)
    rest = iter(items)
    dataset: Any = _Results(function)
    loader = DataLoader(
        dataset,
        batch_size=None,
        sampler=iter(lambda: list(islice(rest, CHUNK)), []),
        num_workers=workers,
        collate_fn=list,
        worker_init_fn=_leave_signals_to_parent,
    )
    with _signals_postponed():
        return chain.from_iterable(iter(loader))


class _Results:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __getitem__(self, chunk: list[Any]) -> Iterator[Any]:
        return map(self._function, chunk)


def _leave_signals_to_parent(worker: int) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def _signals_postponed() -> Iterator[None]:
    """Python discards an exception that a handler raises while it forks."""
    received: list[int] = []
    previous = {x: signal.signal(x, lambda x, _: received.append(x)) for x in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
