"""Run by test_workers.py under torchrun: python -m tests.system.two_processes DATA.

fairseq offers torch's DistributedDataParallel only on GPUs, so the model is wrapped here.
Both wrappers average the gradients over the processes.
"""

import itertools
import sys

import torch
import torch.distributed
from fairseq.distributed import LegacyDistributedDataParallel, ModuleProxyWrapper
from fairseq.models.distributed_fairseq_model import DistributedDataParallel

from ..commands import ALPHADM, MODELS, PROPOSALS, SGD
from ..in_process import batch, gradient, trainer_for

WRAPPERS = {
    "pytorch_ddp": DistributedDataParallel,
    "legacy_ddp": lambda model: LegacyDistributedDataParallel(model, None),
}


def summed_gradient(trainer, model, ids):
    """The gradient of the sentences `ids` as the trainer accumulates it, and their size."""
    trainer.zero_grad()
    sample = batch(trainer, ids)
    _, size, _ = trainer.task.train_step(sample, model, trainer.criterion, trainer.optimizer, 0)
    trainer.optimizer.all_reduce_grads(model)
    return gradient(trainer), size


def main(data):
    cases = {}
    for model, proposal in itertools.product(MODELS, PROPOSALS):
        flags = [*ALPHADM, *MODELS[model], *SGD, "--dropout", "0", *PROPOSALS[proposal]]
        alone = trainer_for(data, *flags, "--plain-path")
        total, size = summed_gradient(alone, alone.model, range(7))
        for wrapper in WRAPPERS:
            cases[model, proposal, wrapper] = trainer_for(data, *flags), total / size

    torch.distributed.init_process_group("gloo")
    own = [range(4), range(4, 7)][torch.distributed.get_rank()]
    for case, (trainer, expected) in cases.items():
        wrapped = ModuleProxyWrapper(WRAPPERS[case[2]](trainer.get_model()))
        for _ in range(2):  # torch reports gradients that it never got in the second step.
            mean, size = summed_gradient(trainer, wrapped, own)
            torch.distributed.all_reduce(size)
            torch.testing.assert_close(2 * mean / size, expected, rtol=1e-3, atol=1e-5)
        print("equal:", *case, flush=True)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
