"""Train fairseq translation models by α-divergence minimization.

Importing this package, as ``--user-dir alphadm_fairseq`` does, registers the task
``raml_augmented_translation``, the criterion ``alpha_divergence``, the architecture
``lstm_alphadm_iwslt14`` and the schedule ``dev_decay``. The names in ``__all__`` are the public
Python interface; every submodule is internal.
"""

from . import compat

compat.install()  # On Python 3.11 and later, fairseq cannot be imported before this.

from . import plugin  # noqa: E402, F401
from .objective.proposals import Batch, Proposal, Samples, register_proposal  # noqa: E402
from .objective.rewards import Sentence, register_reward  # noqa: E402

__version__ = "0.1.0"
__all__ = [
    "Batch",
    "Proposal",
    "Samples",
    "Sentence",
    "__version__",
    "register_proposal",
    "register_reward",
]
