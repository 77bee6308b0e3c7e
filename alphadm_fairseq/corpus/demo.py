"""A synthetic German-English corpus from a small grammar, for the demo and the tests.

A model has to learn case and gender, German's verb-second and verb-final orders, and to live
with names that are too rare for the vocabulary. Run as ``python -m alphadm_fairseq.corpus.demo``.
"""

import argparse
import random
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Pair(NamedTuple):
    de: str
    en: str


def _table(text: str) -> list[list[str]]:
    return [entry.strip().split("/") for entry in text.split(",")]


# German/gender/English
_AGENTS = _table(
    "hund/m/dog, mann/m/man, lehrer/m/teacher, vogel/m/bird, arzt/m/doctor, koch/m/cook, "
    "frau/f/woman, katze/f/cat, maus/f/mouse, königin/f/queen, ziege/f/goat, tante/f/aunt, "
    "kind/n/child, pferd/n/horse, mädchen/n/girl, schaf/n/sheep"
)
_THINGS = _table(
    "ball/m/ball, brief/m/letter, schlüssel/m/key, tisch/m/table, kuchen/m/cake, "
    "blume/f/flower, lampe/f/lamp, tasche/f/bag, flasche/f/bottle, tür/f/door, "
    "buch/n/book, auto/n/car, bild/n/picture, fenster/n/window, boot/n/boat"
)
_ADJECTIVES = _table(
    "klein/small, groß/big, alt/old, neu/new, rot/red, grün/green, schön/beautiful, schwer/heavy"
)
# German present/participle, English present/participle
_VERBS = _table(
    "sieht/gesehen/sees/seen, findet/gefunden/finds/found, kauft/gekauft/buys/bought, "
    "malt/gemalt/paints/painted, trägt/getragen/carries/carried, wäscht/gewaschen/washes/washed, "
    "versteckt/versteckt/hides/hidden, nimmt/genommen/takes/taken"
)
_ADVERBIALS = _table(
    "heute/today, hier/here, wieder/again, im garten/in the garden, in der stadt/in the city, "
    "am fluss/by the river, am abend/in the evening"
)
_CONJUNCTIONS = _table("weil/because, obwohl/although, wenn/when")
_COMMON_NAMES = ("anna", "paul", "maria", "jonas", "lena", "felix")
_SYLLABLES = tuple(consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou")
_NOMINATIVE = {"m": "der", "f": "die", "n": "das"}

SIZES = {"train": 4000, "valid": 200, "test": 200}


def _noun_phrase(rng: random.Random, nouns: list[list[str]], accusative: bool) -> Pair:
    noun, gender, english = rng.choice(nouns)
    article, ending = ("den", "en") if accusative and gender == "m" else (_NOMINATIVE[gender], "e")
    if rng.random() < 0.6:
        return Pair(f"{article} {noun}", f"the {english}")
    stem, adjective = rng.choice(_ADJECTIVES)
    return Pair(f"{article} {stem}{ending} {noun}", f"the {adjective} {english}")


def _subject(rng: random.Random) -> Pair:
    kind = rng.random()
    if kind > 0.25:
        return _noun_phrase(rng, _AGENTS, accusative=False)
    name = "".join(rng.choices(_SYLLABLES, k=3)) if kind < 0.08 else rng.choice(_COMMON_NAMES)
    return Pair(name, name)


def _clause(rng: random.Random, subordinate: bool) -> Pair:
    subject, thing = _subject(rng), _noun_phrase(rng, _THINGS, accusative=True)
    finite, participle, english, english_participle = rng.choice(_VERBS)
    if rng.random() < 0.5:
        finite, english = "hat", f"has {english_participle}"
    else:
        participle = ""
    adverbial = Pair(*rng.choice(_ADVERBIALS)) if rng.random() < 0.6 else Pair("", "")
    if subordinate:
        order = [subject.de, adverbial.de, thing.de, participle, finite]
    elif adverbial.de and rng.random() < 0.5:
        order = [adverbial.de, finite, subject.de, thing.de, participle]
    else:
        order = [subject.de, finite, adverbial.de, thing.de, participle]
    english_order = [subject.en, english, thing.en, adverbial.en]
    return Pair(" ".join(filter(None, order)), " ".join(filter(None, english_order)))


def _sentence(rng: random.Random) -> Pair:
    de, en = _clause(rng, subordinate=False)
    if rng.random() < 0.25:
        conjunction, second = Pair(*rng.choice(_CONJUNCTIONS)), _clause(rng, subordinate=True)
        de, en = f"{de} , {conjunction.de} {second.de}", f"{en} {conjunction.en} {second.en}"
    return Pair(f"{de} .", f"{en} .")


def generate(sizes: Mapping[str, int] = SIZES, seed: int = 1) -> dict[str, list[Pair]]:
    """Tokenised pairs for each split. No sentence stands twice, in either language."""
    rng = random.Random(seed)
    pairs: dict[str, Pair] = {}  # by the English side, which several German orders share
    while len(pairs) < sum(sizes.values()):
        pair = _sentence(rng)
        pairs.setdefault(pair.en, pair)
    unused = list(pairs.values())
    rng.shuffle(unused)
    return {split: [unused.pop() for _ in range(size)] for split, size in sizes.items()}


def write(folder: Path, sizes: Mapping[str, int] = SIZES) -> None:
    """Write SPLIT.de and SPLIT.en for each split, and a note that the text is synthetic."""
    folder.mkdir(parents=True, exist_ok=True)
    for split, pairs in generate(sizes).items():
        for language in Pair._fields:
            text = "".join(getattr(pair, language) + "\n" for pair in pairs)
            (folder / f"{split}.{language}").write_text(text, encoding="utf-8")
    (folder / "README").write_text("Synthetic text from the demo grammar of alphadm-fairseq.\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the synthetic demo corpus.")
    parser.add_argument("folder", type=Path)
    write(parser.parse_args().folder)
    print("synthetic German-English pairs:", ", ".join(f"{n} {name}" for name, n in SIZES.items()))
