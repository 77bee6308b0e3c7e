"""Runs a model on the views of a batch, in one pass."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor

from ..common.errors import require
from ..objective.randomness import Randomness
from ..objective.sampling import Sampler
from ..objective.views import CUT, noisy, stack
from .base import Features, Inputs, LogProbs, Path


def run_views(
    path: Path, clean: Inputs, views: int, sampler: Sampler, random: Randomness
) -> LogProbs | Features:
    """The last view is the noisy one. `random` has a row for each of the decoder's."""
    settings, sources = sampler.settings, len(clean.source["src_tokens"])
    if views == 1 and not settings.view_noise:
        return path.run(clean)
    of_sources = Randomness(random.keys[:: len(clean.tokens) // sources])
    words = clean.source["src_tokens"]
    words = noisy(words, sampler.source_vocabulary, of_sources, "source", settings)
    tokens = noisy(clean.tokens, sampler.vocabulary, random, "target", settings)
    last = Inputs({**clean.source, "src_tokens": words}, tokens, clean.mask)
    each = [clean, last][-views:]
    stacked = Inputs(
        {name: stack([x.source[name] for x in each], sources) for name in clean.source},
        stack([x.tokens for x in each], sources),
        stack([x.mask for x in each], sources),
    )
    with ExitStack() as hooks:
        if settings.view_noise_kind == "cut":
            for embedding in _embeddings(path.model):
                hooks.enter_context(_cutting(embedding))
        return path.run(stacked).by_view(sources, views)


def _embeddings(model: Any) -> set[Any]:
    found = {getattr(part, "embed_tokens", None) for part in (model.encoder, model.decoder)}
    require(
        None not in found,
        "--view-noise-kind cut needs a model whose encoder and decoder have embed_tokens; "
        "give --view-noise-kind edit",
    )
    return found


@contextmanager
def _cutting(embedding: Any) -> Iterator[None]:
    """Have `embedding` give zeros for CUT, which the rest of the model takes for a word."""
    kept: list[Tensor] = []

    def before(_: Any, args: tuple[Tensor]) -> Tensor:
        kept.append(args[0] != CUT)
        return args[0].clamp(min=0)

    def after(_: Any, args: Any, vectors: Tensor) -> Tensor:
        return vectors * kept.pop()[..., None]

    with embedding.register_forward_pre_hook(before), embedding.register_forward_hook(after):
        yield
