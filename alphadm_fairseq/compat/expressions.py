"""Keeps code out of the saved flags that fairseq evaluates, which ``weights_only`` lets through.

fairseq's models pass some of their flags to ``eval``: the LSTM's --decoder-attention, for one.
They are built from the flags in the checkpoint, so a string there would run as Python.
"""

import ast
import warnings
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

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


def flags_with_code(config: Any) -> Iterator[str]:
    """The names of such flags, at any depth of `config`."""
    from omegaconf import OmegaConf

    if OmegaConf.is_config(config):
        config = OmegaConf.to_container(config, resolve=False)
    if isinstance(config, Namespace):
        config = vars(config)
    if isinstance(config, list | tuple):
        config = dict(enumerate(config))
    for name, value in config.items() if isinstance(config, dict) else ():
        if not isinstance(value, str | bytes):
            yield from flags_with_code(value)
        elif str(name).endswith(_EVALUATED) and not _is_inert(value):
            yield name
