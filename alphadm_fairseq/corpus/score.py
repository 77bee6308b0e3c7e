"""Corpus BLEU, by sacreBLEU."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sacrebleu.metrics.bleu import BLEU

from .pairs import TwoFiles
from .reader import Text

_LONGEST_MEAN_WORD = 15  # characters; more suggests a script that is written without spaces


class Score(NamedTuple):
    line: str  # as sacreBLEU prints it, with the signature
    record: dict[str, Any]
    warnings: list[str]


def bleu_metric(tokenized: bool, lowercase: bool = False) -> BLEU:
    """With `tokenized`, multi-bleu.perl's figure: words end at spaces, and nothing is smoothed."""
    return BLEU(
        lowercase=lowercase,
        tokenize="none" if tokenized else "13a",
        smooth_method="none" if tokenized else "exp",
        force=True,  # The warnings below name our own flags.
    )


def score(
    hypotheses: Text, references: Text, *, tokenized: bool = False, lowercase: bool = False
) -> Score:
    _, outputs, truths = zip(*TwoFiles(hypotheses, references), strict=True)
    metric = bleu_metric(tokenized, lowercase)
    result = metric.corpus_score(outputs, [truths])
    signature = metric.get_signature().format()
    record = {
        "version": 1,
        "name": "BLEU",
        "score": result.score,
        "signature": signature,
        "precisions": result.precisions,
        "brevity_penalty": result.bp,
        "hypothesis_length": result.sys_len,
        "reference_length": result.ref_len,
    }
    warnings = list(_doubts(outputs, truths, tokenized, lowercase))
    return Score(result.format(width=2, signature=signature), record, warnings)


def _doubts(
    outputs: Sequence[str], truths: Sequence[str], tokenized: bool, lowercase: bool
) -> Iterator[str]:
    """Signs that the two files were processed differently, which makes the score meaningless."""
    for name, lines in (("hypotheses", outputs), ("references", truths)):
        stops = [line for line in lines if line.endswith(".")]
        looks_tokenized = 2 * sum(line.endswith(" .") for line in stops) > len(stops)
        if stops and looks_tokenized and not tokenized:
            yield f"the {name} look tokenised; detokenise them, or give --tokenized"
        if stops and tokenized and not looks_tokenized:
            yield f"the {name} do not look tokenised; tokenise them, or leave out --tokenized"
    if sum("@@ " in line for line in outputs) > sum("@@ " in line for line in truths):
        yield "the hypotheses hold subwords (@@); decode with --remove-bpe"
    if sum(map(len, truths)) > _LONGEST_MEAN_WORD * sum(len(line.split()) for line in truths):
        yield "the references have few spaces; split both files into words, and give --tokenized"
    cased = [any(line != line.lower() for line in lines) for lines in (outputs, truths)]
    if cased[0] != cased[1] and not lowercase:
        yield "only one of the files has capital letters; to ignore case, give --lowercase"
