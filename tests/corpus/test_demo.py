from collections import Counter

from alphadm_fairseq.corpus import demo

CORPUS = demo.generate()


def test_no_sentence_stands_twice_so_the_test_set_is_unseen():
    pairs = [pair for split in CORPUS.values() for pair in split]
    assert len({p.de for p in pairs}) == len({p.en for p in pairs}) == sum(demo.SIZES.values())


def test_the_test_set_has_names_that_training_lacks():
    seen = Counter(word for pair in CORPUS["train"] for word in pair.en.split())
    unseen = [(word, pair) for pair in CORPUS["test"] for word in pair.en.split() if not seen[word]]
    assert len(unseen) >= 5
    assert all(word in pair.de.split() for word, pair in unseen)


def test_german_puts_the_verb_of_a_subordinate_clause_last():
    clauses = [p for p in CORPUS["test"] if "has" in p.en.partition(" because ")[2].split()]
    assert clauses
    assert all(pair.de.endswith(" hat .") for pair in clauses)
