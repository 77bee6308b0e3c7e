"""Train translation models by α-divergence minimization, in fairseq or in any PyTorch loop.

The names in ``__all__`` are the public interface; every submodule is internal. Importing the
package loads neither torch nor fairseq. Once fairseq is imported too, in either order, it has the
task, the criterion, the architecture and the schedule that docs/options.md describes.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import compat

if TYPE_CHECKING:
    from .inference.translator import Translator
    from .objective.api import AlphaDivergenceLoss, hamming_edits
    from .objective.proposals import Batch, Proposal, Samples, register_proposal
    from .objective.rewards import Reward, Sentence, register_reward

__version__ = "0.1.0"
__all__ = [
    "AlphaDivergenceLoss",
    "Batch",
    "Proposal",
    "Reward",
    "Samples",
    "Sentence",
    "Translator",
    "__version__",
    "hamming_edits",
    "register_proposal",
    "register_reward",
]
_HOMES = {
    "inference.translator": ("Translator",),
    "objective.api": ("AlphaDivergenceLoss", "hamming_edits"),
    "objective.proposals": ("Batch", "Proposal", "Samples", "register_proposal"),
    "objective.rewards": ("Reward", "Sentence", "register_reward"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


compat.install()  # On Python 3.11 and later, fairseq cannot be imported before this.
compat.after_import("fairseq", lambda _: import_module(f"{__name__}.plugin"))
