"""A map over several processes that keeps its order and reads only a little ahead."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

_CHUNK = 500
_GRACE = 10  # seconds


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def ordered_map(function: Callable[[A], B], items: Iterable[A], workers: int) -> Iterator[B]:
    """``map(function, items)``. The standard library's pools would read all of `items` first."""
    rest = iter(items)
    chunks = iter(lambda: list(islice(rest, _CHUNK)), [])
    first = list(islice(chunks, workers))
    if len(first) < 2:
        yield from map(function, chain(*first, rest))
        return
    # A forked worker starts at once; any other kind imports torch again.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    pool = ProcessPoolExecutor(len(first), context, initializer=_follow_parent)
    pending: deque[Future[list[B]]] = deque()
    try:
        for chunk in chain(first, chunks):
            pending.append(pool.submit(_apply, function, chunk))
            if len(pending) > 2 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _apply(function: Callable[[A], B], chunk: list[A]) -> list[B]:
    return [function(item) for item in chunk]


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A scheduler signals the whole group, and a worker that died in the middle of a result would
    # hang the pool. So the parent gets time to end it in order.
    signal.signal(signal.SIGTERM, lambda number, frame: signal.alarm(_GRACE))
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
