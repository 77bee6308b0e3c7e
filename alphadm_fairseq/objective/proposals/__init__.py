"""The proposals, by the name that --proposal takes, and the defaults that depend on them."""

import json
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from ...common.errors import UserError, flag, require
from ..presets import PRESETS
from ..rewards import REWARDS, flags_of
from ..settings import Settings
from .base import Batch, Policy, Proposal, Samples
from .hamming import Hamming
from .model import Model
from .payoff import PayoffEdit, PayoffHamming
from .tilted import Tilted, TiltedToken

__all__ = ["Batch", "Policy", "Proposal", "Samples", "build_proposal", "register_proposal"]

PROPOSALS: dict[str, type[Proposal]] = {
    "hamming": Hamming,
    "payoff-hamming": PayoffHamming,
    "payoff-edit": PayoffEdit,
    "tilted": Tilted,
    "tilted-token": TiltedToken,
    "model": Model,
}

_OF_SOME_PROPOSALS = ("max_edit_ratio", "edit_rate", "max_sample_ratio")
_SAMPLES_TO_COMPARE = 4
_OF_FIXED_TARGETS = ("consistency", "view_noise", "teacher")
_OF_OWN_SAMPLES = ("anchor", "likelihood_weight")
_NEEDS_ONE_OF = {
    "consistency_alpha": ("consistency", "teacher"),
    "consistency_form": ("consistency", "teacher"),
    "view_likelihood": ("consistency",),
    "view_noise_kind": ("view_noise",),
    "teacher_weight": ("teacher",),
}


def register_proposal(name: str) -> Callable[[type[Proposal]], type[Proposal]]:
    """Decorate a subclass of :class:`Proposal` to make it ``--proposal name``."""

    def register(proposal: type[Proposal]) -> type[Proposal]:
        if name in PROPOSALS:
            raise ValueError(f"a proposal named {name!r} is already registered")
        PROPOSALS[name] = proposal
        return proposal

    return register


def build_proposal(proposal: str | None = None, **flags: Any) -> Proposal:
    """The proposal for the flags given. One that is None takes its default.

    Raises UserError for a flag that is out of range, or that would have no effect.
    """
    defaults = {entry.name: entry.default for entry in fields(Settings)}
    proposal = proposal or Settings.proposal
    require(
        proposal in PROPOSALS,
        f"--proposal must be one of {', '.join(PROPOSALS)}, but is {proposal!r}",
    )
    kind = PROPOSALS[proposal]
    given = {name: value for name, value in flags.items() if value is not None}
    preset = PRESETS.get(given.get("preset", ""), {})
    values = {
        **defaults,
        "reward": kind.own_reward or "hamming",
        **kind.defaults,
        **preset,
        **given,
    }
    _settle_terms(values, given, kind.on_policy)

    def rule_out(name: str, reason: str) -> None:
        require(name not in given, f"{flag(name)} has no meaning with {reason}; leave one out")
        values[name] = None

    for name in _OF_SOME_PROPOSALS:
        if name not in kind.defaults:
            rule_out(name, f"--proposal {proposal}")
    if values["edit_rate"] is not None:
        rule_out("tau", "--edit-rate")
        rule_out("tau_scale", "--edit-rate")

    if kind.weightings:
        values["weighting"] = values["weighting"] or kind.weightings[0]
        require(
            values["weighting"] in kind.weightings,
            f"--weighting must be {' or '.join(kind.weightings)} with --proposal {proposal}, "
            f"but is {values['weighting']!r}",
        )
    else:
        rule_out("weighting", f"--proposal {proposal}")
    if values["weighting"] != "batch":
        source = "batch" in kind.weightings
        rule_out("logp_norm", "--weighting source" if source else f"--proposal {proposal}")

    rewards = list(dict.fromkeys([*REWARDS, kind.own_reward or "hamming"]))
    require(
        values["reward"] in rewards,
        f"--reward must be one of {', '.join(rewards)}, but is {values['reward']!r}",
    )
    _check_reward_options(values["reward"], values["reward_options"])
    if values["reward"] in ("hamming", "edit", kind.own_reward):
        rule_out("reward_subwords", f"--reward {values['reward']}")

    compares = values["weighting"] == "source" and not kind.is_raml(
        values["alpha"], values["reward"]
    )
    if values["samples_per_source"] is None:
        values["samples_per_source"] = _SAMPLES_TO_COMPARE if compares else 1
    values["proposal"] = proposal
    return kind(Settings(**values))


def _settle_terms(values: dict[str, Any], given: dict[str, Any], on_policy: bool) -> None:
    """The terms beside the paper's loss. One that is off is None, and so are its flags."""
    for name in (*_OF_FIXED_TARGETS, *_OF_OWN_SAMPLES):
        values[name] = values[name] or None
    for name in _OF_FIXED_TARGETS if on_policy else ():
        require(
            not values[name],
            f"{flag(name)} is for targets that are to be learnt, but the model's own samples are "
            "also pushed down; leave it out, or stay near the starting model with --anchor",
        )
    for name in () if on_policy else _OF_OWN_SAMPLES:
        require(
            not values[name],
            f"{flag(name)} is for reinforcement learning; give --proposal model, or leave it out",
        )
    for name, needed in _NEEDS_ONE_OF.items():
        if not any(values[x] for x in needed):
            others = " or ".join(map(flag, needed))
            require(
                name not in given, f"{flag(name)} has no meaning without {others}; give that too"
            )
            values[name] = None


def _check_reward_options(reward: str, options: str | None) -> None:
    try:
        names = json.loads(options or "{}").keys()
    except (ValueError, AttributeError):
        raise UserError(f"--reward-options must be a JSON object, but is {options}") from None
    for name in names - flags_of(REWARDS.get(reward)):
        raise UserError(f"{flag(f'reward_{name}')} is no flag of --reward {reward}; leave it out")
