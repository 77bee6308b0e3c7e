"""Lets ``--user-dir NAME`` name an installed package."""

import importlib.util
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..common.patching import patch


def find_user_dir_on_sys_path(utils: Any) -> None:
    """fairseq looks for NAME in the current folder and beside itself, but not on ``sys.path``.

    It also compares folders as strings, so a package that is already imported is "not globally
    unique" when its folder is spelled in another way.
    """

    @patch(utils, "import_user_module")
    def _(original: Any, args: Any) -> None:
        user_dir = getattr(args, "user_dir", None)
        original(args if user_dir is None else Namespace(user_dir=_resolve(str(user_dir))))


def _resolve(user_dir: str) -> str:
    """The folder that `user_dir` means, spelled as Python spells it if it is imported."""
    folder = Path(user_dir)
    if folder.exists():
        imported = getattr(sys.modules.get(folder.name), "__path__", [])
        return next((known for known in imported if folder.samefile(known)), user_dir)
    if folder.name == user_dir.rstrip("/") and folder.name.isidentifier():
        spec = importlib.util.find_spec(folder.name)
        if spec is not None and spec.origin is not None and spec.submodule_search_locations:
            return str(Path(spec.origin).parent)
    return user_dir
