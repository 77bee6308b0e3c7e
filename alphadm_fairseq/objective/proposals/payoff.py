"""Norouzi et al.'s RAML: sample from the payoff distribution q itself, by strata.

A stratum is a number of edits e. It is drawn with P(e) ∝ c(e, m) · exp(−e/τ), where c counts its
members, and then one member is drawn uniformly. The counts are far too large for a float, so they
are kept as logarithms.
"""

import functools
import math

import torch
from torch import Tensor

from ..randomness import pick
from .base import Batch, Proposal, Samples
from .hamming import log_binomial, substitute

# RAML's published temperature, in the convention that its figures use.
RAML_TEMPERATURE = {"tau": 0.85, "tau_scale": "vocab"}


def hamming_edit_rate(words: int, tau: float) -> float:
    """ε = (V−1)x / (1 + (V−1)x) with x = exp(−1/τ): how often q replaces each word."""
    odds = (words - 1) * math.exp(-1 / tau)
    return odds / (1 + odds)


def _draw_stratum(batch: Batch, log_mass: Tensor) -> tuple[Tensor, Tensor]:
    """e for each row of `log_mass` (rows, strata), and its log-probability."""
    log_p = log_mass.log_softmax(1)
    edits = pick(log_p.exp(), batch.random.uniform("edits"))
    return edits, log_p.gather(1, edits[:, None])[:, 0]


class PayoffHamming(Proposal):
    """q for the Hamming reward: c(e, m) = C(m, e) · (V−1)^e."""

    defaults = {**RAML_TEMPERATURE, "alpha": 0.0, "edit_rate": None}
    weightings = ("source",)
    own_reward = "hamming"
    draws_from_payoff = True

    def draw(self, batch: Batch, alpha: float, tau: float) -> Samples:
        lengths = batch.vocabulary.is_editable(batch.references).sum(1, keepdim=True)
        strata = torch.arange(batch.references.size(1) + 1, device=lengths.device).double()
        per_edit = math.log(batch.vocabulary.word_count - 1) - 1 / tau
        log_mass = log_binomial(lengths, strata) + strata * per_edit
        return substitute(batch, *_draw_stratum(batch, log_mass))

    def expected_edit_rate(self, length: int, words: int, tau: float) -> float:
        return hamming_edit_rate(words, tau)


def _log_layouts(length: Tensor, edits: Tensor, changed: Tensor) -> Tensor:
    """log of C(m, s) · C(m+e−2s, e−s): the ways to change s of m words and insert e − s."""
    return log_binomial(length, changed) + log_binomial(
        length + edits - 2 * changed, edits - changed
    )


@functools.cache
def _log_all_layouts(length: int) -> Tensor:
    """The sum of those over s, for each e in 0 .. 2m."""
    edits, changed = torch.arange(2 * length + 1)[:, None], torch.arange(length + 1)
    return _log_layouts(torch.tensor(length), edits, changed).logsumexp(1)


class PayoffEdit(Proposal):
    """q over edit scripts: c(e, m) = V^e · Σ_s C(m, s) · C(m+e−2s, e−s), for e up to 2m.

    A script changes s words, each to another word or to nothing, and inserts e − s. Several
    scripts can give one sentence, so this approximates q for the edit distance. Its own reward,
    ``script``, is minus the script's length, and `log_q0` is the script's.
    """

    defaults = {**RAML_TEMPERATURE, "alpha": 0.0}
    weightings = ("source",)
    own_reward = "script"
    draws_from_payoff = True

    def draw(self, batch: Batch, alpha: float, tau: float) -> Samples:
        references, vocabulary, random = (
            batch.right_padded_references(),
            batch.vocabulary,
            batch.random,
        )
        editable = vocabulary.is_editable(references)
        lengths, tokens = editable.sum(1), (references != vocabulary.pad).sum(1)
        log_words = math.log(vocabulary.word_count)

        tables = [_log_all_layouts(length) for length in lengths.tolist()]
        log_layouts = torch.nn.utils.rnn.pad_sequence(tables, True, -math.inf).to(lengths.device)
        strata = torch.arange(log_layouts.size(1), device=lengths.device).double()
        log_mass = log_layouts + strata * (log_words - 1 / tau)
        room = (batch.max_length - tokens).clamp(min=0)  # so that no sample outgrows the model
        edits, log_q0 = _draw_stratum(
            batch, log_mass.masked_fill(strata > room[:, None], -math.inf)
        )
        log_split = _log_layouts(lengths[:, None], edits[:, None], strata)
        changes = pick(log_split.softmax(1), random.uniform("changes"))

        chosen = random.subset("positions", editable, changes)
        others = vocabulary.count_other_words(references)
        choice = random.below("words", others + 1, editable.cumsum(1))  # the last is "nothing"
        changed = vocabulary.other_word(references, choice)
        changed = changed.masked_fill(choice == others, vocabulary.pad)
        # The gaps lie before each unchanged word and before eos.
        is_last = torch.arange(references.size(1), device=tokens.device) == tokens[:, None] - 1
        gaps = (editable & ~chosen) | is_last
        edited = _insert(batch, torch.where(chosen, changed, references), gaps, edits - changes)

        log_q0 = log_q0 - log_layouts.gather(1, edits[:, None])[:, 0]
        log_q0 -= ((others + 1).double().log() * chosen).sum(1)
        log_q0 -= (edits - changes).double() * log_words
        return Samples(edited, reward=-edits.double(), log_q0=log_q0)

    def expected_edit_rate(self, length: int, words: int, tau: float) -> float:
        strata = torch.arange(2 * length + 1).double()
        p = (_log_all_layouts(length) + strata * (math.log(words) - 1 / tau)).softmax(0)
        return float(p @ strata) / length


def _insert(batch: Batch, tokens: Tensor, gaps: Tensor, count: Tensor) -> Tensor:
    """Put `count` random words into the gaps before the positions `gaps`, and close up padding."""
    vocabulary, random = batch.vocabulary, batch.random
    # Stars and bars: among the new words and the dividers between gaps, choose the new words.
    slots = count + gaps.sum(1) - 1
    index = torch.arange(int(slots.max()) + 1, device=tokens.device)[None]
    is_new = random.subset("slots", index < slots[:, None], count)
    before = torch.searchsorted(gaps.cumsum(1), (~is_new).cumsum(1) + 1)
    new = vocabulary.words[random.below("insertions", vocabulary.word_count, index)]

    merged = torch.cat([tokens, new.masked_fill(~is_new, vocabulary.pad)], 1)
    own = torch.arange(tokens.size(1), device=tokens.device).expand_as(tokens)
    place = torch.cat([2 * own + 1, 2 * before], 1)
    present = merged != vocabulary.pad
    order = place.masked_fill(~present, 2 * merged.size(1)).argsort(dim=1, stable=True)
    return merged.gather(1, order[:, : int(present.sum(1).max())])
