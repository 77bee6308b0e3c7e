"""The proposals, by the name that --proposal takes."""

from ..settings import Settings, require
from .base import Batch, Proposal, Samples
from .hamming import Hamming

__all__ = ["PROPOSALS", "Batch", "Proposal", "Samples", "build_proposal"]

PROPOSALS: dict[str, type[Proposal]] = {"hamming": Hamming}


def build_proposal(**flags: object) -> Proposal:
    """The proposal for the flags given. One that is None takes its default."""
    given = {name: value for name, value in flags.items() if value is not None}
    name = str(given.get("proposal", Settings.proposal))
    require(name in PROPOSALS, f"--proposal must be one of {', '.join(PROPOSALS)}, but is {name!r}")
    return PROPOSALS[name](Settings(**given))  # type: ignore[arg-type]
