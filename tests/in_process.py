"""Builds fairseq's task, model, criterion and trainer from a command line, in this process."""

import dataclasses
from argparse import Namespace

import torch
from fairseq import options, tasks
from fairseq.dataclass.configs import FairseqConfig
from fairseq.dataclass.utils import omegaconf_no_object_check
from fairseq.logging import metrics
from fairseq.registry import REGISTRIES
from fairseq.trainer import Trainer
from omegaconf import OmegaConf

from .commands import on


def parse(*flags):
    return options.parse_args_and_arch(options.get_training_parser(), [str(f) for f in flags])


def config(args):
    """What fairseq's convert_namespace_to_omegaconf gives, without its seconds in hydra."""

    def section(kind, **name):
        values = {f.name: getattr(args, f.name, f.default) for f in dataclasses.fields(kind)}
        return {k: getattr(v, "value", v) for k, v in values.items()} | name  # enums as text

    fields = dataclasses.fields(FairseqConfig)
    sections = {f.name: section(f.type) for f in fields if dataclasses.is_dataclass(f.type)}
    sections["task"] = section(tasks.TASK_DATACLASS_REGISTRY[args.task], _name=args.task)
    for key in ("criterion", "optimizer", "lr_scheduler"):
        name = getattr(args, key)
        kind = REGISTRIES[key]["dataclass_registry"].get(name)
        sections[key] = section(kind, _name=name) if kind else Namespace(**vars(args), _name=name)
    with omegaconf_no_object_check():
        return OmegaConf.create(
            {**sections, "model": Namespace(**vars(args), _name=vars(args).get("arch"))}
        )


def trainer_for(data, *flags, device="cpu"):
    """A trainer in epoch 1. The same model flags give the same initial weights."""
    cfg = config(parse(data, *flags, *on(device)))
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


def draw(trainer, ids):
    """The batch of the sentences `ids` on the trainer's device, and the samples drawn for it."""
    sample = trainer._prepare_sample(batch(trainer, ids))[0]
    return sample, samples_for(trainer, sample)


def randomness(trainer, sample):
    return trainer.task.randomness(sample, trainer.criterion.sampler.settings.samples_per_source)


def samples_for(trainer, sample):
    sampler, random = trainer.criterion.sampler, randomness(trainer, sample)
    return trainer.task.draw(sample, sampler, trainer.model, random)


def gradient(trainer):
    """The last update's normalised gradient, as one vector."""
    parameters = trainer.get_model().parameters()
    return torch.cat([(0 * p.data if p.grad is None else p.grad).flatten() for p in parameters])


def figures(log):
    return {name: float(value) for name, value in log.items()}
