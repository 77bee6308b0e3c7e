"""Completes and checks flags as soon as fairseq has parsed them, before any data is read."""

import logging
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from fairseq import options
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.tasks import TASK_REGISTRY

from ..checkpoints import files
from ..checkpoints.flags import saved_section
from ..common.errors import UserError, require
from ..common.patching import patch
from ..forward.choice import check_architecture
from ..objective.settings import Settings
from .criterion import AlphaDivergenceCriterion
from .decoding import DecodingTask
from .decoding_flags import finish_decoding_flags
from .flags import CRITERION, TASK, collect_reward_flags, configured_proposal
from .schedule import check_schedule
from .task import require_each_other

logger = logging.getLogger(__name__)


@patch(options, "parse_args_and_arch")
def _(stock: Any, parser: ArgumentParser, input_args: Any = None, *rest: Any, **kwargs: Any) -> Any:
    try:
        try:
            result = stock(parser, input_args, *rest, **kwargs)
        except RuntimeError as error:
            if error.args:  # fairseq says nothing at all when it does not know the architecture.
                raise
            raise _no_architecture(parser.parse_known_args(input_args)[0]) from None
        args = result[0] if isinstance(result, tuple) else result
        if hasattr(args, "max_update"):
            _finish_training(args)
        elif hasattr(args, "beam"):
            _finish_decoding(args)
        return result
    except UserError as error:
        # Not parser.error, which would bury the message under a hundred lines of usage.
        parser.exit(2, f"{error.line(parser.prog)}\n")


def _no_architecture(args: Namespace) -> UserError:
    if start := getattr(args, "finetune_from_model", None):
        model = saved_section(files.peek(Path(start)), "model")
        return UserError(
            f"--finetune-from-model takes only the weights of {start}; also give the --arch "
            f"{model.get('arch') or model.get('_name')} and the sizes that it was trained with"
        )
    return UserError("no model is named; give --arch transformer_iwslt_de_en, or another")


def _finish_training(args: Namespace) -> None:
    criterion = CRITERION_REGISTRY[args.criterion]
    is_ours = issubclass(criterion, AlphaDivergenceCriterion)
    if is_ours and args.task == "translation":
        args.task = TASK
        logger.info("--criterion %s is using --task %s", CRITERION, TASK)
    require_each_other(TASK_REGISTRY[args.task], criterion)
    if args.lr_scheduler == "dev_decay":
        check_schedule(args)
    if not is_ours:
        return
    check_architecture(args.arch)
    require(
        args.ddp_backend != "fully_sharded",
        f"--criterion {CRITERION} rescales entire gradients, which --ddp-backend fully_sharded "
        "does not keep; give --ddp-backend pytorch_ddp or legacy_ddp",
    )
    collect_reward_flags(args)
    proposal = configured_proposal(args, args)
    _check_terms(proposal.settings, args)
    named = args.finetune_from_model or args.continue_once
    resumes = any(Path(args.save_dir).glob("checkpoint*.pt")) or Path(args.restore_file).is_file()
    if proposal.on_policy and not named and not resumes:
        logger.warning(
            "--proposal %s learns from the model's own samples, and an untrained model's earn no "
            "reward. Start from a trained one with --finetune-from-model CHECKPOINT.",
            args.proposal,
        )


def _check_terms(settings: Settings, args: Namespace) -> None:
    require(
        not settings.teacher or Path(settings.teacher).is_file(),
        f"--teacher {settings.teacher} is not a file; name a checkpoint",
    )
    require(
        not settings.anchor or args.finetune_from_model,
        "--anchor keeps the model near the one that it started from; name that with "
        "--finetune-from-model, also when you resume",
    )
    rates = [x for name, x in vars(args).items() if re.search("dropout|layerdrop", name)]
    require(
        not settings.consistency or settings.view_noise or any(rates) or not rates,
        "without dropout or --view-noise the two views of --consistency are the same; give either",
    )


def _finish_decoding(args: Namespace) -> None:
    if args.task == "translation":  # which would rebuild the references from the dictionary
        args.task = TASK
    if issubclass(TASK_REGISTRY[args.task], DecodingTask):
        finish_decoding_flags(args)
