"""Reads what fairseq-train and fairseq-generate have printed."""

import json
import math
import re
from collections import defaultdict
from pathlib import Path

from ..text.lenpen import Candidate

_FIGURES = "epoch num_updates loss nll_loss ppl bleu alpha ess reward length_ratio lr wall".split()


def lines_of(log: Path) -> list[str]:
    # Not splitlines: a translation may hold a character that it takes for a line's end.
    return log.read_bytes().decode("utf-8", "replace").split("\n") if log.exists() else []


def records(lines: list[str], tag: str) -> list[dict[str, float]]:
    """The JSON records of one tag. Where a run was resumed, the later of two at one update."""
    found, marker = {}, f" | {tag} | "
    for text in (line.partition(marker)[2] for line in lines if marker in line):
        try:
            fields = json.loads(text).items()
            record = {name.removeprefix(f"{tag}_"): value for name, value in fields}
            numbers = {name: float(record[name]) for name in _FIGURES if name in record}
            found[numbers["num_updates"]] = numbers
        except (ValueError, TypeError, KeyError):  # a message, or a line that a kill has cut
            continue
    return [found[update] for update in sorted(found)]


def curve(lines: list[str], tag: str) -> dict[str, list[float | None]]:
    """A column for each figure, with None where JSON has no such number."""
    rows = records(lines, tag)
    return {
        name: [row[name] if math.isfinite(row.get(name, math.nan)) else None for row in rows]
        for name in _FIGURES
        if any(name in row for row in rows)
    }


def seconds(lines: list[str]) -> float:
    """Of training and validation. fairseq's `wall` starts again with each attempt at a run, so they
    are added up, each as far as the update from which the next one went on."""
    total, kept = 0.0, math.inf
    for attempt in reversed(re.split(r"\| training on \d+ devices", "\n".join(lines))):
        rows = [x for tag in ("train", "train_inner") for x in records(attempt.split("\n"), tag)]
        total += max((x.get("wall", 0) for x in rows if x["num_updates"] <= kept), default=0)
        loaded = re.search(r"\| Loaded checkpoint .* @ (\d+) updates\)", attempt)
        if loaded or rows:  # If neither, it failed before it had read the checkpoint.
            kept = min(kept, int(loaded[1]) if loaded else 0)
    return total


def device(lines: list[str]) -> str:
    names = re.findall(r"rank +0: capabilities.*; name = (.*\S)", "\n".join(lines))
    return names[-1] if names else "CPU"


def references(lines: list[str]) -> list[str]:
    """fairseq-generate's, in the order of the sentences."""
    return [text for (text,) in _by_sentence(lines, "T")]


def candidates(lines: list[str]) -> list[list[Candidate]]:
    """Each sentence's. Their log-probabilities are right only at the default length penalty."""

    def candidate(hypothesis: str, positions: str) -> Candidate:
        (score, _, text), length = hypothesis.partition("\t"), len(positions.split())
        return Candidate(text, float(score) * length, max(length, 1))

    pairs = zip(_by_sentence(lines, "H"), _by_sentence(lines, "P"), strict=True)
    return [list(map(candidate, *pair)) for pair in pairs]


def _by_sentence(lines: list[str], kind: str) -> list[list[str]]:
    rows = defaultdict(list)
    for match in filter(None, (re.fullmatch(rf"{kind}-(\d+)\t(.*)", line) for line in lines)):
        rows[int(match[1])].append(match[2])
    return [rows[number] for number in sorted(rows)]


def last_words(log: Path) -> str:
    """The line that most likely says why a command failed."""
    lines = [line.strip() for line in lines_of(log) if line.strip()][-30:]
    errors = [line for line in lines if re.search(r"(error|Error|Exception)\b.*: ", line)]
    return (errors or lines or ["it printed nothing"])[-1][:500]
