"""Checks a sweep's flags with fairseq's own parsers, before anything trains."""

import contextlib
import io
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fairseq import options, utils

from ..common.errors import UserError
from ..plugin.flags import CRITERION, configured_proposal

# Flags that the sweep sets or depends on, and what to do in their place.
_OWN_FOLDER = "the sweep keeps and resumes each run in a folder of its own"
_ON_VALID = "the sweep picks checkpoint_best.pt on the valid set"
_ONE_BLEU = "the sweep scores each sentence's best translation, as tokenised text"
RESERVED = {
    "train": {
        "--seed": "list them in the key seeds",
        "--log-format": "the sweep reads the logs as JSON",
        **dict.fromkeys(["--save-dir", "--restore-file", "--checkpoint-suffix"], _OWN_FOLDER),
        **dict.fromkeys(["--no-save", "--disable-validation", "--valid-subset"], _ON_VALID),
    },
    "generate": {
        "--beam": "list them in the key beams",
        "--gen-subset": "list them in the key splits",
        "--path": _ON_VALID,
        "--results-path": _OWN_FOLDER,
        **dict.fromkeys(
            "--quiet --nbest --tokenizer --scoring --sacrebleu --score-reference".split(), _ONE_BLEU
        ),
        **dict.fromkeys(["--num-shards", "--shard-id"], "the sweep scores the whole set"),
    },
}
# Flags of free text that name no input: they are outputs, or names of other things.
_NOT_INPUTS = """--log-file --tensorboard-logdir --wandb-project --aim-repo --aim-run-hash
    -s -t --source-lang --target-lang --train-subset --best-checkpoint-metric --proposal --reward
    --eval-bleu-detok --eval-bleu-remove-bpe --remove-bpe --post-process""".split()


class Parsed(NamedTuple):
    args: Namespace
    not_inputs: set[str]  # flags whose value is no path, even if a file has that name


def as_table(words: Sequence[str]) -> dict[str, list[str]]:
    """Each flag's values, whatever the order of the flags. A later one wins, as in argparse."""
    table: dict[str, list[str]] = {}
    values: list[str] = []
    for word in words:
        if re.match(r"--?[A-Za-z]", word):
            flag, equals, value = word.partition("=")
            values = table[flag] = [value] if equals else []
        else:
            values.append(word)
    return dict(sorted(table.items()))


def refuse_reserved(command: str, words: Sequence[str]) -> None:
    for flag in as_table(words):
        if flag in RESERVED[command]:
            raise UserError(f"leave out {flag}: {RESERVED[command][flag]}")


def _parse(make_parser: Callable[[], ArgumentParser], command: Sequence[str]) -> Parsed:
    name, *words = command
    printed = io.StringIO()
    try:
        with contextlib.redirect_stderr(printed), contextlib.redirect_stdout(io.StringIO()):
            # The parser's choices are fixed when it is made, so the user's module goes first.
            utils.import_user_module(Namespace(user_dir=as_table(words)["--user-dir"][0]))
            parser = make_parser()
            args = options.parse_args_and_arch(parser, words)
    except SystemExit as error:
        reason = printed.getvalue().partition(": error: ")[2].strip() or "it only prints its help"
        reason = re.sub(r"\(choose from .{200,}\)", f"(see {name} --help)", reason)
        raise UserError(f"{name} refuses this: {reason}") from error
    except Exception as error:  # A user's module or architecture can raise anything.
        raise UserError(f"{name} refuses this: {error!r}") from error
    choices = [flag for x in parser._actions if x.choices for flag in x.option_strings]
    return Parsed(args, {*choices, *_NOT_INPUTS})


def check_training(command: Sequence[str], average: int) -> Parsed:
    if not {"--arch", "-a"} & as_table(command).keys():
        raise UserError("no model is named; give --arch lstm_alphadm_iwslt14, or another")
    parsed = _parse(options.get_training_parser, command)
    args = parsed.args
    if args.optimizer is None:
        raise UserError("no optimizer is named; give --optimizer sgd, or another")
    if args.batch_size is None and args.max_tokens is None:
        raise UserError("the batch has no size; give --batch-size or --max-tokens")
    limits = args.max_epoch, args.max_update, args.patience, args.stop_time_hours, args.stop_min_lr
    if max(limits) <= 0:
        raise UserError("training would never end; give --max-epoch, --max-update or --patience")
    if args.best_checkpoint_metric == "bleu" and not (
        getattr(args, "eval_bleu", False) and args.maximize_best_checkpoint_metric
    ):
        raise UserError(
            "to pick checkpoints by BLEU, also give --eval-bleu --maximize-best-checkpoint-metric"
        )
    by_epoch = not args.no_epoch_checkpoints and not 0 < args.keep_last_epochs < average
    if average > 1 and not (by_epoch or args.save_interval_updates):
        raise UserError(
            f"average = {average} needs that many checkpoints; give --keep-last-epochs {average}, "
            "and no --no-epoch-checkpoints"
        )
    return parsed


def check_decoding(command: Sequence[str]) -> Parsed:
    return _parse(options.get_generation_parser, command)


def settings_of(args: Namespace) -> Any:
    """The objective's, or None for another criterion."""
    return configured_proposal(args, args).settings if args.criterion == CRITERION else None
