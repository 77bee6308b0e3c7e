"""Patches that carry fairseq 0.12.2 to today's Python, PyTorch and numpy, and check what it loads.

Each is applied in memory as its module is imported; no file of fairseq's is edited. The start-up
hook loads this package ahead of torch and fairseq, so it imports those only inside functions.
"""

import functools

from . import allow_list, configs, loading, messages, models, parallel, precision, record, user_dir
from .importing import after_import, around_import

__all__ = ["after_import", "install"]

_WITH_DATACLASSES = (
    "hydra.conf",
    "fairseq.dataclass.configs",
    "fairseq.models.transformer.transformer_config",
)
_PATCHES = (
    ("hydra.core.plugins", configs.scan_plugins_without_find_module),
    ("fairseq.utils", user_dir.find_user_dir_on_sys_path),
    ("fairseq.checkpoint_utils", allow_list.allow_checkpoint_types),
    ("fairseq.checkpoint_utils", loading.check_what_is_loaded),
    ("fairseq.tasks.translation", record.record_dictionaries),
    ("fairseq.distributed.utils", allow_list.allow_configs_in_broadcasts),
    ("fairseq.distributed.utils", messages.report_errors_in_one_line),
    ("fairseq.data.data_utils", models.bucket_with_current_numpy),
    ("fairseq.data.language_pair_dataset", models.provide_numpy_compat),
    ("fairseq.models.distributed_fairseq_model", parallel.ignore_unused_copies),
    ("fairseq.models.lstm", models.trim_extra_padding),
    ("fairseq.modules.transformer_layer", models.keep_off_encoder_fast_path),
    ("fairseq.optim.amp_optimizer", precision.unscale_once),
    ("fairseq.optim.fp16_optimizer", precision.keep_divisor_in_full_precision),
)


@functools.cache
def install() -> None:
    """Patch the modules that are loaded, and the others as they load."""
    configs.provide_typing_io()
    for name in _WITH_DATACLASSES:
        around_import(name, configs.hashable_dataclasses)
    for name, apply in _PATCHES:
        after_import(name, apply)
