"""Whole runs of fairseq's training loop in this process, and the faults that tests deal them."""

import logging
import shutil
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from unittest import mock

import torch
from fairseq import checkpoint_utils
from fairseq.trainer import Trainer
from fairseq_cli import train as fairseq_train

from alphadm_fairseq.checkpoints import resuming

from .commands import ALPHADM, LSTM, SGD, weights
from .in_process import config, parse

# 72 sentences make 3 updates an epoch. Momentum, dropout and a moving α each have state to lose.
RUN = [*ALPHADM, *LSTM, *SGD, *"--batch-size 24 --momentum 0.5 --alpha-anneal-step 0.1".split()]
STOCK = ["--arch", "lstm", *LSTM[2:], *SGD, "--batch-size", "24"]
STOCK += "--encoder-bidirectional --decoder-out-embed-dim 16".split()


class Killed(BaseException):
    """Stands for SIGKILL: no `except Exception` sees it."""


def train_here(data, save_dir, *flags):
    """fairseq-train's main function, as in a new process. Returns its log."""
    place = ["--save-dir", save_dir, "--cpu", "--num-workers", "0", "--log-format", "json"]
    cfg = config(parse(data, *place, *flags))
    cfg.bpe = cfg.tokenizer = None
    log, root = BufferingHandler(10**6), logging.getLogger()
    level = root.level
    root.addHandler(log)
    root.setLevel(logging.INFO)
    try:
        # Most of a tiny run's time would go to printing and completing a complete config.
        with mock.patch.multiple(fairseq_train, logger=mock.DEFAULT, add_defaults=mock.DEFAULT):
            fairseq_train.main(cfg)
    finally:
        resuming.held.close()
        root.removeHandler(log)
        root.setLevel(level)
        vars(checkpoint_utils.save_checkpoint).pop("best", None)
        vars(fairseq_train.should_stop_early).clear()
    return "\n".join(f"- | {r.levelname} | {r.name} | {r.getMessage()}" for r in log.buffer)


@contextmanager
def before_update(number, fault):
    """Call fault(trainer) when a run has done `number` updates and is about to do another."""
    original = Trainer.train_step

    def train_step(trainer, *args, **kwargs):
        if trainer.get_num_updates() == number:
            fault(trainer)
        return original(trainer, *args, **kwargs)

    with mock.patch.object(Trainer, "train_step", train_step):
        yield


def kill(*_):
    raise Killed


def trained(once, data):
    """The folder of an unbroken run of RUN for 3 epochs. Do not change it."""
    return once("three-epochs", lambda folder: train_here(data, folder, *RUN, "--max-epoch", "3"))


def all_weights(folder):
    return {path.name: weights(path).tolist() for path in sorted(folder.glob("checkpoint*"))}


def with_swapped_words(data, out, lang="en"):
    """A copy of `data` with another dictionary of the same size."""
    path = shutil.copytree(data, out) / f"dict.{lang}.txt"
    first, second, *rest = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([second, first, *rest]))
    return out


@contextmanager
def editing(checkpoint, out=None):
    state = torch.load(checkpoint)
    yield state
    torch.save(state, out or checkpoint)
