import pytest
import torch

from ..commands import weights
from ..corpora import alphadm, contents, error_line
from ..runs import RUN, editing, train_here


@pytest.fixture(scope="module")
def folder(once, tiny_data):
    def build(path):
        train_here(tiny_data, path, *RUN, "--max-epoch", "4")
        for epoch, score in enumerate([3, 1, 2, 4], 1):
            with editing(path / f"checkpoint{epoch}.pt", path / f"checkpoint{epoch}.pt") as state:
                state["extra_state"]["val_loss"] = score
        (path / "checkpoint_best.pt").write_bytes((path / "checkpoint2.pt").read_bytes())
        (path / "checkpoint_last.pt").write_bytes((path / "checkpoint4.pt").read_bytes())

    return once("four-epochs", build)


@pytest.mark.parametrize(("flag", "epochs"), [("--last=3", [2, 3, 4]), ("--best=2", [2, 3])])
def test_an_average_is_the_mean_of_the_weights(folder, tmp_path, flag, epochs):
    alphadm("average", folder, flag, "--output", tmp_path / "average.pt")
    expected = torch.stack([weights(folder / f"checkpoint{epoch}.pt") for epoch in epochs])
    torch.testing.assert_close(weights(tmp_path / "average.pt"), expected.mean(0))


def test_training_can_start_from_an_average(folder, tiny_data, tmp_path):
    start = tmp_path / "average.pt"
    alphadm("average", folder, "--last=2", "--output", start)
    flags = ["--finetune-from-model", start, "--max-update", "1", "--lr", "0"]
    train_here(tiny_data, tmp_path / "run", *RUN, *flags)
    assert torch.equal(weights(tmp_path / "run/checkpoint_last.pt"), weights(start))


def test_bad_input_is_named_and_nothing_is_written(folder, tmp_path):
    before, out = contents(folder), tmp_path / "a.pt"
    for words, message in [
        ((folder, "--last=5", "--output", out), "has 4 distinct checkpoints, and not 5"),
        ((tmp_path, "--last=1", "--output", out), "has no checkpoints"),
        ((folder, "--last=2", "--output", folder / "checkpoint1.pt"), "exists"),
        ((folder, "--last=2", "--output", folder / "checkpoint9.pt"), "would resume"),
    ]:
        assert message in error_line("average", *words)
    assert contents(folder) == before
    assert not out.exists()
