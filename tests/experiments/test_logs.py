"""The time of a run, from a log that holds several attempts at it."""

import json

import pytest

from alphadm_fairseq.experiments import logs


def attempt(loaded, *records):
    """Each record is an update and its `wall`. An epoch has ten updates."""
    lines = ["now | INFO | fairseq_cli.train | training on 1 devices (GPUs/TPUs)"]
    if loaded is not None:
        where = f"a/checkpoint_last.pt (epoch {loaded // 10 + 1} @ {loaded} updates)"
        lines.append(f"now | INFO | fairseq.trainer | Loaded checkpoint {where}")
    for update, wall in records:
        tag, prefix = ("train_inner", "") if update % 10 else ("train", "train_")
        fields = {f"{prefix}num_updates": str(update), f"{prefix}wall": str(wall)}
        lines.append(f"now | INFO | {tag} | {json.dumps(fields)}")
    return lines


FIRST = attempt(None, (5, 4), (10, 9), (15, 13), (18, 16))
CASES = {
    "no log": ([], 0),
    "one attempt": (attempt(None, (5, 4), (10, 9), (20, 17)), 17),
    "from another run's model": (attempt(0, (10, 9)), 9),
    "resumed after an epoch": (FIRST + attempt(10, (15, 5), (20, 11)), 9 + 11),
    "resumed within an epoch": (FIRST + attempt(15, (18, 3), (20, 6)), 13 + 6),
    "resumed twice": (FIRST + attempt(10, (15, 5), (18, 8)) + attempt(15, (20, 6)), 9 + 5 + 6),
    "failed to resume once": (FIRST + attempt(None) + attempt(10, (20, 11)), 9 + 11),
    "resumed with nothing left": (attempt(None, (10, 9)) + attempt(10), 9),
    "begun again": (FIRST + attempt(None, (10, 8), (20, 15)), 15),
}


@pytest.mark.parametrize(("lines", "expected"), CASES.values(), ids=CASES)
def test_each_update_is_counted_once(lines, expected):
    assert logs.seconds(lines) == expected
