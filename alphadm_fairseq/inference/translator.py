"""Raw text through a checkpoint: processed as the data folder's was, and detokenised."""

import logging
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from fairseq import checkpoint_utils, utils
from fairseq.dataclass.configs import GenerationConfig

from ..common.errors import UserError
from ..plugin.decoding import has_attention
from ..plugin.flags import TaskConfig
from ..plugin.task import RamlAugmentedTranslationTask
from ..text.manifest import Manifest, Processing
from ..text.pieces import join_subwords
from ..text.spacing import without_marks
from ..text.stored import subwords_in
from ..text.subwords import load_subwords
from ..text.tokenizer import tokenizers

logger = logging.getLogger(__name__)

LONGEST_PART = 150  # tokens; fairseq's search ends a translation at 200
_BATCHES_A_WINDOW = 16  # Lines are sorted by length within a window.
_MOST_UNKNOWN = 0.25  # of the input's tokens, before a warning
_SENTENCE_ENDS = frozenset(".!?。")


class Translator:
    def __init__(
        self, checkpoint: Path, data: Path, *, beam: int, lenpen: float, cpu: bool = False
    ) -> None:
        manifest = Manifest.load(data)
        with _loading(checkpoint, data):
            state = checkpoint_utils.load_checkpoint_to_cpu(str(checkpoint))
            trained = state["cfg"].task
        processing = _in_direction(manifest.processing, trained, checkpoint, data)
        self._source, self._target = tokenizers(processing)
        self._task = _build_task(data, *processing.languages)
        self._known = frozenset(self._task.src_dict.indices)  # Copying adds to the dictionary.
        self._tokens = self._unknown = 0
        self._expected = f"{processing.source_lang} text" + (
            ", tokenised and cased as the training text was" if processing.tokenized else ""
        )
        self._marks = processing.spacing_marks
        self._split = x.split if (x := load_subwords(data, self._known)) else str.split
        self._scheme = "none"
        if processing.bpe or (processing.tokenized and manifest.version > 1):
            self._scheme = subwords_in(data, processing.target_lang)

        self._cuda = torch.cuda.is_available() and not cpu
        with _loading(checkpoint, data):
            (self._model,), _ = checkpoint_utils.load_model_ensemble(
                [str(checkpoint)], task=self._task, state=state
            )
        copies = not processing.bpe and has_attention(self._model)
        search = GenerationConfig(beam=beam, lenpen=lenpen, replace_unk="" if copies else None)
        self._model.to("cuda" if self._cuda else "cpu")
        self._model.prepare_for_inference_(SimpleNamespace(generation=search))
        self._generator = self._task.build_generator([self._model], search)
        self._limit = min(LONGEST_PART, self._model.max_positions()[0] - 1)  # less eos

    def translate(self, lines: Iterable[str], batch_size: int) -> Iterator[str]:
        """One line for each of `lines`, which the reader has cleaned. A blank one stays blank."""
        numbered = enumerate(lines, 1)
        while window := list(islice(numbered, _BATCHES_A_WINDOW * batch_size)):
            parts = [self._parts(number, line) for number, line in window]
            outputs = iter(self._decode([part for line in parts for part in line], batch_size))
            for line in parts:
                yield self._target.decode(" ".join(filter(None, islice(outputs, len(line)))))
        if self._unknown > _MOST_UNKNOWN * self._tokens:
            logger.warning(
                "the model does not know %d of the input's %d tokens; it expects %s",
                *(self._unknown, self._tokens, self._expected),
            )

    def _parts(self, number: int, line: str) -> list[str]:
        tokens = [x for word in self._source.encode(line).split() for x in self._pieces(word)]
        self._tokens += len(tokens)
        self._unknown += sum(token not in self._known for token in tokens)
        parts = cut(tokens, self._limit)
        if len(parts) > 1:
            logger.warning(
                "line %d has %d tokens, so it is translated in %d parts",
                *(number, len(tokens), len(parts)),
            )
        return [" ".join(part) for part in parts]

    def _pieces(self, word: str) -> list[str]:
        """Spacing or an apostrophe that the training text lacked does not make a word unknown."""
        forms = [word]
        if self._marks:
            bare = without_marks(word)
            forms += [bare, bare.replace("’", "&apos;"), bare.replace("&apos;", "’")]
        return next(filter(self._known.issuperset, map(self._split, forms)), self._split(word))

    def _decode(self, sources: list[str], batch_size: int) -> list[str]:
        tokens, lengths = self._task.get_interactive_tokens_and_lengths(sources, str)
        dataset = self._task.build_dataset_for_inference(tokens, lengths)
        order = sorted(range(len(sources)), key=lengths.__getitem__)
        outputs = [""] * len(sources)
        for start in range(0, len(order), batch_size):
            batch = dataset.collater([dataset[i] for i in order[start : start + batch_size]])
            batch = utils.move_to_cuda(batch) if self._cuda else batch
            results = self._task.inference_step(self._generator, [self._model], batch)
            for index, (best, *_) in zip(batch["id"].tolist(), results, strict=True):
                text = self._task.tgt_dict.string(best["tokens"].cpu())
                outputs[index] = join_subwords(text, self._scheme)
        return outputs


def cut(tokens: list[str], limit: int) -> list[list[str]]:
    """`tokens` whole if they fit in `limit`, or else a part for each sentence, cut at `limit`."""
    if len(tokens) <= limit:
        return [tokens] if tokens else []
    parts: list[list[str]] = [[]]
    for token in tokens:
        part = parts[-1]
        ends = part and without_marks(part[-1]) in _SENTENCE_ENDS and token[0].isalnum()
        if len(part) == limit or ends:
            parts.append([])
        parts[-1].append(token)
    return parts


def _build_task(data: Path, source_lang: str, target_lang: str) -> Any:
    """Not through fairseq's parser, to which some characters of a path are syntax."""
    dictionaries = [
        RamlAugmentedTranslationTask.load_dictionary(str(data / f"dict.{lang}.txt"))
        for lang in (source_lang, target_lang)
    ]
    config = TaskConfig(data=str(data), source_lang=source_lang, target_lang=target_lang, seed=1)
    return RamlAugmentedTranslationTask(config, *dictionaries)


def _in_direction(prepared: Processing, trained: Any, checkpoint: Path, data: Path) -> Processing:
    """Given -s and -t, fairseq trains on a folder in either direction."""
    source, target = (getattr(trained, name, None) for name in ("source_lang", "target_lang"))
    if source is None or target is None:
        return prepared
    if {source, target} != set(prepared.languages):
        raise UserError(
            f"{checkpoint} translates {source}-{target}, but {data} holds "
            f"{'-'.join(prepared.languages)}; give as --data the folder that it was trained on"
        )
    return replace(prepared, source_lang=source, target_lang=target)


@contextmanager
def _loading(checkpoint: Path, data: Path) -> Iterator[None]:
    if not checkpoint.is_file():
        raise UserError(
            f"{checkpoint} is not a file; name a checkpoint, such as checkpoint_best.pt"
        )
    try:
        yield
    except Exception as error:  # Unpickling a file of another kind can raise anything.
        if str(error).startswith(f"{checkpoint} "):  # One of our guards has explained it.
            raise UserError(error) from error
        if "size mismatch" in str(error):
            raise UserError(
                f"{checkpoint} was trained with other dictionaries than those in {data}; "
                "give as --data the folder that it was trained on"
            ) from error
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        if isinstance(error, pickle.UnpicklingError):  # torch would advise turning its guard off.
            cause = "it holds something other than weights and settings"
        raise UserError(
            f"cannot load {checkpoint} ({cause}); name a whole fairseq checkpoint of this data"
        ) from error
