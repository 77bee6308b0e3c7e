"""Corpus BLEU and chrF, by sacreBLEU."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU, BLEUScore
from sacrebleu.metrics.chrf import CHRF

from ..common.errors import UserError, require
from .pairs import TwoFiles
from .pieces import detect_subwords, join_subwords
from .reader import Text
from .scripts import is_unsegmented, unspaced_language
from .significance import paired_p
from .spacing import detokenize, without_marks

TOKENIZERS = ("13a", "intl", "char", "zh", "ja-mecab", "ko-mecab")  # Others need a download.
_BY_LANGUAGE = {None: "13a", "zh": "zh", "ja": "ja-mecab"}


class Score(NamedTuple):
    lines: list[str]  # a metric each, as sacreBLEU prints it, with the signature
    record: dict[str, Any]
    warnings: list[str]


def metrics_for(
    truths: Sequence[str], tokenized: bool, lowercase: bool = False, tokenizer: str | None = None
) -> dict[str, Metric]:
    """With `tokenized`, only multi-bleu.perl's figure: words end at spaces, with no smoothing.

    By default sacreBLEU's `tokenizer` follows the script. "any" is that, or else characters.
    """
    if tokenized:
        bleu = BLEU(lowercase=lowercase, tokenize="none", smooth_method="none", force=True)
        bleu.tokenizer = without_marks
        return {"BLEU": bleu}
    name = _BY_LANGUAGE.get(unspaced_language(truths)) if tokenizer in (None, "any") else tokenizer
    try:
        require(
            name,
            "the references are in a script without spaces, for which sacreBLEU has no default; "
            "give --tokenizer char, or split both files and give --tokenized",
        )
        bleu = BLEU(lowercase=lowercase, tokenize=name, force=True)  # Our warnings name our flags.
    except RuntimeError as error:
        if tokenizer == "any":
            return metrics_for(truths, tokenized, lowercase, "char")
        if name is None:
            raise
        raise UserError(
            f"sacreBLEU scores this language with {name}, which is not installed; run "
            f"pip install 'sacrebleu[{name[:2]}]', or give --tokenizer char"
        ) from error
    return {"BLEU": bleu, "chrF": CHRF(lowercase=lowercase)}


def score(
    systems: Sequence[Text],
    references: Text,
    *,
    tokenized: bool = False,
    lowercase: bool = False,
    tokenizer: str | None = None,
) -> list[Score]:
    """Each system after the first is also tested against the first."""
    length = max(len(TwoFiles(system, references)) for system in systems)
    true_pieces, *pieces = ([*text, *[""] * length][:length] for text in (references, *systems))
    truths = _joined(true_pieces, ())
    outputs = [_joined(lines, truths) for lines in pieces]
    for text, lines in zip((references, *systems), (truths, *outputs), strict=True):
        require(
            not (tokenized and is_unsegmented(lines)),
            f"{text.name} has no spaces between its words; leave out --tokenized, "
            "or split both files into words",
        )
    scores = [Score([], {"version": 1}, []) for _ in systems]
    for lines, (_, _, warnings) in zip(outputs, scores, strict=True):
        if not tokenized and _looks_tokenized(lines) and _looks_tokenized(truths) is False:
            lines[:] = map(detokenize, lines)
            warnings.append("the hypotheses look tokenised, so they were detokenised")
        warnings += _doubts(lines, truths, tokenized, lowercase)

    for metric in metrics_for(truths, tokenized, lowercase, tokenizer).values():
        p_values = [None, *paired_p(outputs, truths, metric)] if outputs[1:] else [None]
        for lines, p, found in zip(outputs, p_values, scores, strict=True):
            _add(found, metric, metric.corpus_score(lines, [truths]), p)
    return scores


def _add(found: Score, metric: Metric, result: Any, p: float | None) -> None:
    signature = metric.get_signature().format()
    record = {"name": result.name, "score": result.score, "signature": signature}
    line = result.format(width=2, signature=signature)
    if p is not None:
        record["p_value"], line = p, f"{line} (p = {p:.3f})"
    found.lines.append(line)
    if isinstance(result, BLEUScore):
        found.record.update(
            record,
            precisions=result.precisions,
            brevity_penalty=result.bp,
            hypothesis_length=result.sys_len,
            reference_length=result.ref_len,
        )
    else:
        found.record["chrf"] = record


def _joined(lines: Sequence[str], words: Sequence[str]) -> list[str]:
    """`lines` without subwords. A token that stands in the lines `words` is no sign of them."""
    tokens, known = ({token for line in text for token in line.split()} for text in (lines, words))
    scheme = detect_subwords(tokens - known)
    return [join_subwords(line, scheme) for line in lines]


def _looks_tokenized(lines: Sequence[str]) -> bool | None:
    """None if no line ends in a full stop."""
    stops = [without_marks(line) for line in lines if line.endswith(".")]
    return 2 * sum(line.endswith(" .") for line in stops) > len(stops) if stops else None


def _doubts(
    outputs: Sequence[str], truths: Sequence[str], tokenized: bool, lowercase: bool
) -> Iterator[str]:
    """Signs that the two files were processed differently, which makes the score meaningless."""
    for name, lines in (("hypotheses", outputs), ("references", truths)):
        looks_tokenized = _looks_tokenized(lines)
        if looks_tokenized and not tokenized:
            yield f"the {name} look tokenised; detokenise them, or give --tokenized"
        if looks_tokenized is False and tokenized:
            yield f"the {name} do not look tokenised; tokenise them, or leave out --tokenized"
    cased = [any(line != line.lower() for line in lines) for lines in (outputs, truths)]
    if cased[0] != cased[1] and not lowercase:
        yield "only one of the files has capital letters; to ignore case, give --lowercase"
