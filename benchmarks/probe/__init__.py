"""A --user-dir that watches a fairseq-train process, and prints a JSON line for each update.

It loads the plugin only for a run that names its criterion, so a stock run has none of our code
but the patches that fairseq needs in order to start.
"""

import functools
import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from fairseq.trainer import Trainer


def _memory(cuda: bool) -> tuple[int, int]:
    """Bytes in use now, and at the peak so far: of tensors on a GPU, or else of the process."""
    if cuda:
        return torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) * 1024, int(status["VmHWM"].split()[0]) * 1024


@functools.cache
def _multiply_adds(part: torch.nn.Module) -> int:
    """For one token: each entry of each weight matrix once, but for embeddings and unused ones."""
    layers = (m for m in part.modules() if not isinstance(m, torch.nn.Embedding))
    weights = (w for layer in layers for w in layer.parameters(recurse=False))
    return sum(w.numel() for w in weights if w.dim() == 2 and w.grad is not None)


def _watched(trainer: Trainer, batches: list[dict[str, Any]]) -> Any:
    before, _ = _memory(trainer.cuda)
    log = _train_step(trainer, batches)
    if trainer.cuda:
        torch.cuda.synchronize()
    model = trainer.get_model()
    sources = sum(int(batch["net_input"]["src_lengths"].sum()) for batch in batches)
    targets = sum(batch["ntokens"] for batch in batches)
    forward = sources * _multiply_adds(model.encoder) + targets * _multiply_adds(model.decoder)
    record = {
        "clock": time.perf_counter(),
        "tokens": targets,
        "flops": 6 * forward,  # two for each multiply-add, in one forward and two backward products
        "memory_before": before,
        "memory_peak": _memory(trainer.cuda)[1],
    }
    print("probe", json.dumps(record), flush=True)
    return log


torch.cuda.reset_peak_memory_stats = lambda: None  # which fairseq calls after every update
_train_step, Trainer.train_step = Trainer.train_step, _watched

if "alpha_divergence" in sys.argv:
    import alphadm_fairseq  # noqa: F401
