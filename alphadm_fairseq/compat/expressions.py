"""Keeps code out of the saved flags that fairseq evaluates, which ``weights_only`` lets through.

fairseq's models pass some of their flags to ``eval``: the LSTM's --decoder-attention, for one.
They are built from the flags in the checkpoint, so a string there would run as Python.
"""

import ast
import functools
import warnings
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from .refusals import refusal

# The endings of the flags that fairseq 0.12.2's models, tasks and criterions evaluate.
_EVALUATED = (
    *("_layers", "_cutoff", "attention", "_nheads", "_att_config", "_filters", "downsample"),
    *("project_input", "pretrained", "left_pad_source", "left_pad_target", "wer_args"),
)
# Enough for "[(512, 3)] * 20" or a path. Nothing here calls or assigns.
_INERT = (
    *(ast.Expression, ast.Constant, ast.Tuple, ast.List, ast.Dict, ast.Name, ast.Attribute),
    *(ast.Load, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop),
)


def _is_inert(text: str | bytes) -> bool:
    if isinstance(text, bytes) or "${" in text:  # omegaconf would put in some other text
        return False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text.lstrip(" \t"), mode="eval")  # as eval reads it
    except (SyntaxError, ValueError):
        return True
    return all(isinstance(node, _INERT) for node in ast.walk(tree))


def _flags_with_code(config: Any) -> Iterator[str]:
    from omegaconf import OmegaConf

    if OmegaConf.is_config(config):
        config = OmegaConf.to_container(config, resolve=False)
    if isinstance(config, Namespace):
        config = vars(config)
    if isinstance(config, list | tuple):
        config = dict(enumerate(config))
    for name, value in config.items() if isinstance(config, dict) else ():
        if not isinstance(value, str | bytes):
            yield from _flags_with_code(value)
        elif str(name).endswith(_EVALUATED) and not _is_inert(value):
            yield name


def code_in(state: dict[str, Any]) -> str | None:
    """Why a loaded checkpoint must not be used, to follow its name; None if it holds only data."""
    for name in _flags_with_code([state.get("cfg"), state.get("args")]):
        return (
            f"has code in its saved --{name.replace('_', '-')}, which fairseq would run; "
            "ask its author for a checkpoint with a plain value there"
        )
    return None


def refuse_code_in_flags(checkpoint_utils: Any) -> None:
    """For every task, as ``weights_only`` is: the file itself says which task is to load it."""
    original = checkpoint_utils.load_checkpoint_to_cpu

    @functools.wraps(original)
    def load_checkpoint_to_cpu(path: Any, *args: Any, **kwargs: Any) -> Any:
        state = original(path, *args, **kwargs)
        if reason := code_in(state):
            raise refusal(f"{path} {reason}")
        return state

    checkpoint_utils.load_checkpoint_to_cpu = load_checkpoint_to_cpu
