"""How a guard says no: one line from fairseq's commands, and an exception in a user's program."""

import sys
from pathlib import Path


def refusal(message: str) -> BaseException:
    """The exception to raise for `message`, which names the file or flag and the remedy."""
    program = Path(sys.argv[0] if sys.argv else "")
    if program.name.startswith("fairseq-") or program.parent.name == "fairseq_cli":
        return SystemExit(f"{program.name}: error: {message}")
    return RuntimeError(message)
