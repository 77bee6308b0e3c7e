"""Raw text through one model or an ensemble, by fairseq's beam search."""

import logging
import math
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from fairseq import checkpoint_utils, utils
from fairseq.dataclass.configs import GenerationConfig

from ..common.errors import require
from ..plugin.decoding import has_attention, most_attended
from ..plugin.flags import TaskConfig
from ..plugin.task import RamlAugmentedTranslationTask
from ..text.lenpen import Candidate, best_lenpen
from ..text.reader import clean
from ..text.score import metrics_for
from .sources import Sources, locate
from .words import Words, cut

logger = logging.getLogger(__name__)

LONGEST_PART = 150  # tokens; fairseq's search ends a translation at 200
_BATCHES_A_WINDOW = 16  # Lines are sorted by length within a window.


class Translation(NamedTuple):
    text: str
    score: float  # as fairseq-generate prints it: log₂ p / length^lenpen


class Translator:
    """``Translator.load(path).translate(sentences)``, as docs/decoding.md describes it."""

    def __init__(
        self, sources: Sources, beam: int, lenpen: float, batch_size: int, cpu: bool
    ) -> None:
        require(min(beam, batch_size) >= 1, "the beam and the batch size must be 1 or more")
        self.sources, self.lenpen, self._beam, self._batch_size = sources, lenpen, beam, batch_size
        self._task = task = _build_task(sources.data, *sources.processing.languages)
        self._words = Words(sources, task.src_dict.indices)
        self._cuda = torch.cuda.is_available() and not cpu
        names = list(map(str, sources.checkpoints))
        self._models, _ = checkpoint_utils.load_model_ensemble(names, task=task)
        self._copies = self._words.scheme == "none" and all(map(has_attention, self._models))
        search = GenerationConfig(beam=beam, lenpen=0)  # The candidates are ranked here.
        for model in self._models:
            model.to("cuda" if self._cuda else "cpu")
            model.prepare_for_inference_(SimpleNamespace(generation=search))
        self._generator = task.build_generator(self._models, search)
        if self._copies:
            task.read_attention(self._models)
        self._limit = min(LONGEST_PART, *(x.max_positions()[0] - 1 for x in self._models))  # eos

    @classmethod
    def load(
        cls,
        path: str | Path,
        data: str | Path | None = None,
        *,
        beam: int = 5,
        lenpen: float = 1.0,
        batch_size: int = 32,
        cpu: bool = False,
    ) -> "Translator":
        """`path` is an exported folder, a checkpoint, or an ensemble written as ``a.pt:b.pt``."""
        return cls(locate(Path(path), Path(data) if data else None), beam, lenpen, batch_size, cpu)

    def translate(self, sentences: Iterable[str]) -> list[str]:
        """One for each sentence. A blank one stays blank."""
        return [best.text for (best,) in self.nbest(sentences, 1)]

    def nbest(self, sentences: Iterable[str], count: int) -> Iterator[list[Translation]]:
        """Each sentence's best translations, as they come."""
        require(count <= self._beam, f"--nbest {count} needs a --beam of {count} or more")
        for candidates in self._search(sentences):
            scored = (Translation(x.text, x.score(self.lenpen)) for x in candidates)
            yield sorted(scored, key=lambda x: -x.score)[:count]

    def tune_lenpen(self, sentences: Iterable[str], references: Iterable[str]) -> float:
        """Set `lenpen` to the value that gives these sentences the best BLEU, and return it."""
        candidates, truths = list(self._search(sentences)), list(map(clean, references))
        require(len(candidates) == len(truths) > 0, "give one reference for each sentence")
        processing = self.sources.processing
        metric = metrics_for(truths, processing.tokenized, processing.lowercase, "any")["BLEU"]
        self.lenpen = best_lenpen(candidates, truths, metric)
        return self.lenpen

    def _search(self, sentences: Iterable[str]) -> Iterator[list[Candidate]]:
        require(not isinstance(sentences, str), "give a list of sentences, and not one string")
        lines, number = map(clean, sentences), 0
        while window := list(islice(lines, _BATCHES_A_WINDOW * self._batch_size)):
            parts = [cut(tokens, self._limit) for tokens in self._words.encode(window)]
            found = iter(self._decode([part for line in parts for part in line]))
            for line in parts:
                number += 1
                if len(line) > 1:
                    logger.warning(
                        "line %d has %d tokens, so it is translated in %d parts",
                        *(number, sum(map(len, line)), len(line)),
                    )
                yield self._joined(list(islice(found, len(line))))
        self._words.warn_of_unknown_words()

    def _joined(self, parts: list[list[Candidate]]) -> list[Candidate]:
        """A line in several parts has one candidate, of the best of each."""
        if len(parts) == 1:
            return parts[0]
        best = [max(part, key=lambda x: x.score(self.lenpen)) for part in parts]
        text = " ".join(x.text for x in best if x.text)
        total, length = sum(x.log_probability for x in best), sum(x.length for x in best)
        return [Candidate(text, total, max(length, 1))]

    def _decode(self, sources: list[list[str]]) -> list[list[Candidate]]:
        lines = list(map(" ".join, sources))
        tokens, lengths = self._task.get_interactive_tokens_and_lengths(lines, str)
        dataset = self._task.build_dataset_for_inference(tokens, lengths)
        order = sorted(range(len(sources)), key=lengths.__getitem__)
        outputs = {}
        for start in range(0, len(order), self._batch_size):
            batch = dataset.collater([dataset[i] for i in order[start : start + self._batch_size]])
            batch = utils.move_to_cuda(batch) if self._cuda else batch
            results = self._task.inference_step(self._generator, self._models, batch)
            for index, found in zip(batch["id"].tolist(), results, strict=True):
                outputs[index] = [self._candidate(x, sources[index]) for x in found]
        return [outputs[index] for index in range(len(sources))]

    def _candidate(self, hypothesis: dict[str, Any], source: list[str]) -> Candidate:
        symbols, ids = self._task.tgt_dict, hypothesis["tokens"].tolist()
        tokens = [symbols[i] for i in ids]
        if self._copies and symbols.unk() in ids:
            places = zip(ids, tokens, most_attended(hypothesis, len(source)), strict=True)
            tokens = [source[place] if i == symbols.unk() else x for i, x, place in places]
        kept = [
            x for i, x in zip(ids, tokens, strict=True) if i not in (symbols.eos(), symbols.bos())
        ]
        return Candidate(
            self._words.decode(kept), float(hypothesis["score"]) / math.log(2), len(ids)
        )


def _build_task(data: Path, source_lang: str, target_lang: str) -> Any:
    """Not through fairseq's parser, to which some characters of a path are syntax."""
    dictionaries = [
        RamlAugmentedTranslationTask.load_dictionary(str(data / f"dict.{lang}.txt"))
        for lang in (source_lang, target_lang)
    ]
    config = TaskConfig(data=str(data), source_lang=source_lang, target_lang=target_lang, seed=1)
    return RamlAugmentedTranslationTask(config, *dictionaries)
