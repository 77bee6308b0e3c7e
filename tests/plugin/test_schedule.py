import pytest
from fairseq import checkpoint_utils

from ..commands import LSTM, SGD
from ..in_process import trainer_for

FLAGS = [*LSTM, *SGD, "--lr-scheduler", "dev_decay"]


def rates(trainer, scores):
    return [trainer.lr_step(epoch, score) for epoch, score in enumerate(scores, 1)]


def test_the_rate_halves_without_a_new_best_and_stops_at_the_floor(tiny_data):
    scores = [9, 8, 8, None, 7, 7.5, 7.2, 7.1, 7.1, 6]
    expected = [0.5, 0.5, 0.25, 0.25, 0.25, 0.125, 0.0625, 0.05, 0.05, 0.05]
    assert rates(trainer_for(tiny_data, *FLAGS), scores) == expected


def test_a_metric_that_is_maximised(tiny_data):
    trainer = trainer_for(tiny_data, *FLAGS, "--maximize-best-checkpoint-metric")
    assert rates(trainer, [10, 20, 15]) == [0.5, 0.5, 0.25]


@pytest.mark.parametrize(
    ("iterations", "reset", "expected"),
    [(0, False, 0.125), (1, False, 0.25), (0, True, 0.5)],
    ids=["end of epoch", "mid-epoch", "reset"],
)
def test_a_resume_makes_the_decision_that_was_due(tiny_data, tmp_path, iterations, reset, expected):
    trainer, path = trainer_for(tiny_data, *FLAGS), str(tmp_path / "checkpoint_last.pt")
    assert rates(trainer, [5, 6]) == [0.5, 0.25]
    position = {"epoch": 4, "iterations_in_epoch": iterations, "version": 2, "shuffle": True}
    trainer.consolidate_optimizer()
    trainer.save_checkpoint(path, {"train_iterator": position, "val_loss": 7})
    flags = ["--save-dir", tmp_path, "--no-save", *["--reset-lr-scheduler"] * reset]
    resumed = trainer_for(tiny_data, *FLAGS, *flags)
    checkpoint_utils.load_checkpoint(resumed.cfg.checkpoint, resumed)
    assert resumed.get_lr() == expected
