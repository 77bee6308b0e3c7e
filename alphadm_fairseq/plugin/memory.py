"""Running out of memory on one of several workers.

fairseq skips the rest of that worker's step, so the others wait for exchanges that never come.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from fairseq import utils

from ..common.errors import UserError

logger = logging.getLogger(__name__)

T = TypeVar("T")


def forward_or_token(forward: Callable[[Any], T], sample: Any) -> tuple[T, Any, bool]:
    """The result, its batch, and whether that is only a token sentence which must not count."""
    try:
        return forward(sample), sample, False
    except torch.cuda.OutOfMemoryError:
        if not torch.distributed.is_initialized():
            raise  # The trainer skips the update.
    # Outside the handler, whose traceback holds the failed pass's tensors.
    logger.warning("a batch did not fit in this worker's memory, and is left out of the update")
    first = utils.apply_to_sample(lambda x: x[:1], sample)
    return forward(first), first, True


@contextmanager
def stopping_if_others_wait() -> Iterator[None]:
    """For the backward pass, a part of whose gradients may have been sent already."""
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        if not torch.distributed.is_initialized():
            raise
        raise UserError(
            "a backward pass did not fit in this worker's memory; halve --max-tokens or "
            "--batch-size, double --update-freq, and run it again"
        ) from error
