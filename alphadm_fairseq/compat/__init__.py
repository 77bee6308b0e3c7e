"""Workarounds for fairseq 0.12.2 on today's Python, PyTorch and numpy.

Each mend is applied in memory as its module is imported; no file of fairseq's is edited. The
start-up hook loads this package on its own, before torch and fairseq and without its parent. So
its modules import those two only inside functions, and nothing from the rest of the project.
"""

from . import (
    checkpoints,
    configs,
    expressions,
    hooks,
    importing,
    models,
    parallel,
    precision,
    record,
    trainer,
    user_dir,
)


def install() -> None:
    """Mend the modules that are loaded, and the others as they load. Idempotent."""
    if importing.is_installed():
        return
    configs.provide_typing_io()
    importing.install(
        around={
            "hydra.conf": configs.hashable_dataclasses,
            "fairseq.dataclass.configs": configs.hashable_dataclasses,
            "fairseq.models.transformer.transformer_config": configs.hashable_dataclasses,
        },
        after={
            "hydra.core.plugins": [configs.scan_plugins_without_find_module],
            "fairseq.utils": [user_dir.find_user_dir_on_sys_path],
            "fairseq.checkpoint_utils": [
                checkpoints.allow_checkpoint_types,
                expressions.refuse_code_in_flags,
                record.name_the_refused_checkpoint,
                hooks.let_task_load_and_save,
            ],
            "fairseq.tasks.fairseq_task": [record.check_record_in_any_task],
            "fairseq.distributed.utils": [checkpoints.allow_configs_in_broadcasts],
            "fairseq.data.data_utils": [models.bucket_with_current_numpy],
            "fairseq.data.language_pair_dataset": [models.provide_numpy_compat],
            "fairseq.models.distributed_fairseq_model": [parallel.ignore_unused_copies],
            "fairseq.modules.transformer_layer": [models.keep_off_encoder_fast_path],
            "fairseq.optim.amp_optimizer": [precision.unscale_once],
            "fairseq.optim.fp16_optimizer": [precision.keep_divisor_in_full_precision],
            "fairseq.trainer": [
                trainer.count_work_before_dummy,
                trainer.replay_rate_decision,
                hooks.let_task_explain_failed_update,
            ],
        },
    )
