"""Corpus BLEU, by sacreBLEU."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sacrebleu.metrics.bleu import BLEU

from ..common.errors import UserError
from .pairs import TwoFiles
from .pieces import detect_subwords, join_subwords
from .reader import Text
from .scripts import is_unsegmented, unspaced_language
from .spacing import detokenize, without_marks

TOKENIZERS = ("13a", "intl", "char", "zh", "ja-mecab", "ko-mecab")  # Others need a download.
_BY_LANGUAGE = {None: "13a", "zh": "zh", "ja": "ja-mecab"}


class Score(NamedTuple):
    line: str  # as sacreBLEU prints it, with the signature
    record: dict[str, Any]
    warnings: list[str]


def bleu_metric(tokenized: bool, lowercase: bool = False, tokenizer: str = "13a") -> BLEU:
    """With `tokenized`, multi-bleu.perl's figure: words end at spaces, and nothing is smoothed."""
    try:
        metric = BLEU(
            lowercase=lowercase,
            tokenize="none" if tokenized else tokenizer,
            smooth_method="none" if tokenized else "exp",
            force=True,  # The warnings below name our own flags.
        )
    except RuntimeError as error:
        raise UserError(
            f"sacreBLEU scores this language with {tokenizer}, which is not installed; run "
            f"pip install 'sacrebleu[{tokenizer[:2]}]', or give --tokenizer char"
        ) from error
    if tokenized:
        metric.tokenizer = without_marks
    return metric


def score(
    hypotheses: Text,
    references: Text,
    *,
    tokenized: bool = False,
    lowercase: bool = False,
    tokenizer: str | None = None,
) -> Score:
    """`tokenizer` is sacreBLEU's, for raw text. By default it follows the references' script."""
    _, pieces, true_pieces = zip(*TwoFiles(hypotheses, references), strict=True)
    truths = _joined(true_pieces, ())
    outputs = _joined(pieces, truths)
    warnings = []
    if tokenized:
        for text, lines in ((references, truths), (hypotheses, outputs)):
            if is_unsegmented(lines):
                raise UserError(
                    f"{text.name} has no spaces between its words; leave out --tokenized, "
                    "or split both files into words"
                )
    else:
        tokenizer = tokenizer or _BY_LANGUAGE.get(unspaced_language(truths))
        if tokenizer is None:
            raise UserError(
                f"{references.name} is in a script without spaces, for which sacreBLEU has no "
                "default; give --tokenizer char, or split both files and give --tokenized"
            )
        if _looks_tokenized(outputs) and _looks_tokenized(truths) is False:
            outputs = list(map(detokenize, outputs))
            warnings.append("the hypotheses look tokenised, so they were detokenised")
    warnings += _doubts(outputs, truths, tokenized, lowercase)

    metric = bleu_metric(tokenized, lowercase, tokenizer or "none")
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
    return Score(result.format(width=2, signature=signature), record, warnings)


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
