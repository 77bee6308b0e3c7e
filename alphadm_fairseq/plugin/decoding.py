"""Decoding with the words that the dictionaries lack: true references, and ``--replace-unk``.

fairseq's commands print and score token ids. So a word outside a dictionary is given a new id at
its end, as in a pointer-generator's extended vocabulary, and the model is shown ``<unk>`` for it.
The search is fairseq's own.
"""

from argparse import Namespace
from collections.abc import Callable, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import torch
from fairseq import utils
from fairseq.data import data_utils
from fairseq.tasks.translation import TranslationTask
from torch import Tensor

from ..common.errors import require
from ..text.stored import find_text, guard_controls, load_text
from .scoring import WORDS

Hypothesis = dict[str, Any]


def has_attention(model: Any) -> bool:
    """False for fairseq's LSTM with --decoder-attention 0."""
    return getattr(model.decoder, "attention", True) is not None


def most_attended(hypothesis: Hypothesis, words: int) -> list[int]:
    """For each token, the place of a source word. The source's eos comes after its `words`."""
    return hypothesis["attention"][:words].argmax(0).tolist()


class DecodingTask(TranslationTask):
    """fairseq's translation task, with ``--replace-unk`` and ``--print-alignment`` in order."""

    def __init__(self, cfg: Any, src_dict: Any, tgt_dict: Any) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        self._known_sources = len(src_dict)
        self._decoded_split: str | None = None
        self._sources: list[str] | None = None
        self._references: list[str] | None = None
        self._lexicon: dict[str, str] | None = None  # None unless unknown words are replaced
        self._reads_attention = False

    @property
    def folder(self) -> Path:
        return Path(utils.split_paths(self.cfg.data)[0])

    def load_dataset(
        self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any
    ) -> None:
        if "task_cfg" in kwargs:  # fairseq-generate passes this, and training does not.
            self._decoded_split = split
            if self.cfg.dataset_impl == "raw" and any(self.folder.glob(f"{split}.*.idx")):
                self.cfg.dataset_impl = None  # see decoding_flags.py
        super().load_dataset(split, epoch, combine, **kwargs)

    def build_generator(self, models: Sequence[Any], args: Any, *rest: Any, **kwargs: Any) -> Any:
        if not isinstance(args, Namespace):  # That is --eval-bleu's, which is left as it is.
            self._set_up_decoding(models, args)
        return super().build_generator(models, args, *rest, **kwargs)

    def read_attention(self, models: Sequence[Any]) -> None:
        """Have each hypothesis hold its attention, for `most_attended`."""
        self._reads_attention = True
        for model in models:
            require(
                has_attention(model),
                "--replace-unk copies the most-attended word, but the model has no attention; "
                "leave the flag out",
            )
            model.decoder.need_attn = True

    def _set_up_decoding(self, models: Sequence[Any], args: Any) -> None:
        self._lexicon = utils.load_align_dict(args.replace_unk)
        self._reads_attention = bool(args.print_alignment)
        if self._lexicon is not None:
            self.read_attention(models)
        if self._decoded_split is None:
            return
        dataset = self.dataset(self._decoded_split)
        if dataset.tgt is not None:
            self._references = self._attach_text(dataset.tgt, self.cfg.target_lang, self.tgt_dict)
        if self._lexicon is not None:
            limit = self.cfg.max_source_positions - 1 if self.cfg.truncate_source else None
            self._sources = self._attach_text(
                dataset.src, self.cfg.source_lang, self.src_dict, limit
            )

    def _attach_text(
        self, side: Any, lang: str, dictionary: Any, limit: int | None = None
    ) -> list[str] | None:
        """The text of one side of the decoded split, where the folder keeps it."""
        assert self._decoded_split is not None
        pair = self.cfg.source_lang, self.cfg.target_lang
        path = find_text(self.folder, self._decoded_split, pair, lang)
        if path is None:
            return None
        lines = load_text(path, side, dictionary, limit)
        # Under --replace-unk, fairseq prints and scores this.
        side.get_original_text = lambda index: data_utils.post_process(lines[index], WORDS)
        return lines

    def get_interactive_tokens_and_lengths(
        self, lines: Sequence[str], encode_fn: Callable[[str], str]
    ) -> tuple[list[Tensor], list[int]]:
        extend = self._lexicon is not None
        tokens = [
            self.src_dict.encode_line(guard_controls(encode_fn(x)), add_if_not_exist=extend).long()
            for x in lines
        ]
        return tokens, [len(sentence) for sentence in tokens]

    def inference_step(
        self, generator: Any, models: Any, sample: dict[str, Any], *rest: Any, **kwargs: Any
    ) -> list[list[Hypothesis]]:
        shown = self._for_attention(sample) if self._reads_attention else sample
        results = super().inference_step(generator, models, shown, *rest, **kwargs)
        if self._lexicon is not None:
            for words, hypotheses in zip(self._source_words(sample), results, strict=True):
                replacements = [self._lexicon.get(word, word) for word in words]
                for hypothesis in hypotheses:
                    self._replace_unknown(hypothesis, replacements)
        if self._references is not None:
            self._restore_references(sample, self._references)
        return results

    def _for_attention(self, sample: dict[str, Any]) -> dict[str, Any]:
        """The batch with known ids only, padded on the right: attention's row i is then word i.

        The LSTM moves padding to the right by itself, which shifts fairseq's own alignments.
        """
        tokens = sample["net_input"]["src_tokens"]  # [batch, source]
        tokens = tokens.masked_fill(tokens >= self._known_sources, self.src_dict.unk())
        order = tokens.eq(self.src_dict.pad()).int().argsort(dim=1, stable=True)
        return {
            **sample,
            "net_input": {**sample["net_input"], "src_tokens": tokens.gather(1, order)},
        }

    def _source_words(self, sample: dict[str, Any]) -> list[list[str]]:
        pad = self.src_dict.pad()
        rows = [row[row != pad][:-1].tolist() for row in sample["net_input"]["src_tokens"].cpu()]
        if self._sources is None:
            return [[self.src_dict[token] for token in row] for row in rows]
        lines = [self._sources[index] for index in sample["id"].tolist()]
        return [line.split()[: len(row)] for line, row in zip(lines, rows, strict=True)]

    def _replace_unknown(self, hypothesis: Hypothesis, replacements: list[str]) -> None:
        """Put in for each ``<unk>`` the replacement of the source word most attended to."""
        tokens = hypothesis["tokens"]
        unknown = tokens == self.tgt_dict.unk()
        if not replacements:  # A blank source has nothing to copy.
            hypothesis["tokens"] = tokens[~unknown]
            hypothesis["positional_scores"] = hypothesis["positional_scores"][~unknown]
        elif unknown.any():
            places = compress(most_attended(hypothesis, len(replacements)), unknown.tolist())
            words = [guard_controls(replacements[i]) for i in places]
            ids = tokens.new_tensor([self.tgt_dict.add_symbol(word) for word in words])
            hypothesis["tokens"] = tokens.masked_scatter(unknown, ids)

    def _restore_references(self, sample: dict[str, Any], references: list[str]) -> None:
        """fairseq-generate prints and scores the batch's targets after this step."""
        ids = [self.tgt_dict.encode_line(references[index]) for index in sample["id"].tolist()]
        target = sample["target"]
        sample["target"] = target.masked_scatter(
            target != self.tgt_dict.pad(), torch.cat(ids).to(target)
        )
