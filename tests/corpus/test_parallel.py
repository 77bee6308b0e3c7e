import itertools
import os

from alphadm_fairseq.corpus.parallel import ordered_map


def with_process(item):
    return item, os.getpid()


def test_results_come_in_order_from_other_processes():
    items, processes = zip(*ordered_map(with_process, range(5001), workers=2), strict=True)
    assert items == tuple(range(5001))
    assert os.getpid() not in processes


def test_an_endless_input_is_read_only_a_little_ahead():
    numbers = itertools.count()
    results = ordered_map(str, numbers, workers=2)
    assert next(results) == "0"
    assert next(numbers) < 5000
