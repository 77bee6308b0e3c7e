"""A UserError is one line from fairseq's commands, and an exception in a user's own program."""

import sys
from pathlib import Path
from typing import Any

from ..common.errors import UserError
from ..common.patching import patch


def report_errors_in_one_line(distributed_utils: Any) -> None:
    program = Path(sys.argv[0] if sys.argv else "")
    if not program.name.startswith("fairseq-") and program.parent.name != "fairseq_cli":
        return

    @patch(sys, "excepthook")
    def _(original: Any, kind: type, error: BaseException, traceback: Any) -> None:
        if isinstance(error, UserError):
            print(error.line(program.name), file=sys.stderr)
        else:
            original(kind, error, traceback)

    def exiting(original: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return original(*args, **kwargs)
        except UserError as error:
            sys.exit(error.line(program.name))

    for name in ("call_main", "distributed_main"):  # hydra and spawned workers print their own
        patch(distributed_utils, name)(exiting)
