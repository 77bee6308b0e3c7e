"""Builds fairseq's task, model, criterion and trainer from a command line, in this process."""

import torch
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.logging import metrics
from fairseq.trainer import Trainer


def parse(*flags):
    return options.parse_args_and_arch(options.get_training_parser(), [str(f) for f in flags])


def trainer_for(data, *flags, device="cpu"):
    """A trainer in epoch 1. The same model flags give the same initial weights."""
    cfg = convert_namespace_to_omegaconf(parse(data, *flags, *["--cpu"] * (device == "cpu")))
    metrics.reset()
    task = tasks.setup_task(cfg.task)
    task.load_dataset("train")
    torch.manual_seed(0)
    trainer = Trainer(cfg, task, task.build_model(cfg.model), task.build_criterion(cfg.criterion))
    trainer.begin_epoch(1)
    return trainer


def batch(trainer, ids):
    """The training sentences `ids`, as fairseq's collater puts them together."""
    dataset = trainer.task.dataset("train")
    return dataset.collater([dataset[i] for i in ids])


def gradient(trainer):
    """The last update's normalised gradient, as one vector."""
    return torch.cat([p.grad.flatten() for p in trainer.model.parameters() if p.grad is not None])
