"""A toy vocabulary and batches of references, for the tests of the mathematics."""

from collections import Counter

import torch
from scipy import stats

from alphadm_fairseq.objective.proposals import Batch
from alphadm_fairseq.objective.randomness import Randomness
from alphadm_fairseq.objective.vocabulary import Vocabulary

BOS, PAD, EOS, UNK, FIRST_WORD = range(5)


def vocabulary(words, fillers=0):
    """`words` is a count or a list of spellings."""
    words = [f"w{i}" for i in range(words)] if isinstance(words, int) else words
    symbols = ["<s>", "<pad>", "</s>", "<unk>", *words]
    symbols += [f"madeupword{i:04d}" for i in range(fillers)]
    return Vocabulary.from_symbols(symbols, specials=4, pad=PAD, eos=EOS, unk=UNK)


def padded(sentences, left=False, extra=0):
    """Sentences with eos added, padded to one width."""
    width = max(map(len, sentences)) + extra
    pads = [[PAD] * (width - len(s)) for s in sentences]
    rows = zip(sentences, pads, strict=True)
    return torch.tensor([[*p, *s, EOS] if left else [*s, EOS, *p] for s, p in rows])


def unpadded(tokens):
    return [tuple(t for t in row if t not in (PAD, EOS)) for row in tokens.tolist()]


def batch_of(references, words, ids=None, seed=1, epoch=1, copies=1, **more):
    ids = torch.arange(len(references)) if ids is None else torch.tensor(ids)
    random = Randomness.for_sentences(seed, epoch, ids.to(references.device), copies)
    return Batch(references.repeat_interleave(copies, 0), words, random, **more)


def fits(observed, probabilities):
    """Whether a chi-squared test accepts that the outcomes `observed` follow `probabilities`."""
    counts, total = Counter(observed), len(observed)
    if not set(counts) <= set(probabilities):
        return False
    cells = [(counts[outcome], p * total) for outcome, p in probabilities.items()]
    rare = [cell for cell in cells if cell[1] < 5]  # pooled, as the test requires
    cells = [cell for cell in cells if cell[1] >= 5]
    if rare:
        cells.append(tuple(map(sum, zip(*rare, strict=True))))
    return stats.chisquare(*zip(*cells, strict=True)).pvalue > 1e-3


def uniform_over(outcomes):
    outcomes = list(outcomes)
    return dict.fromkeys(outcomes, 1 / len(outcomes))
