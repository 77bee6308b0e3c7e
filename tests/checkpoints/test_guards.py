"""Other dictionaries, code in a checkpoint, and divergence, in this process."""

import os
import shutil
from contextlib import nullcontext
from unittest import mock

import pytest
import torch
from fairseq import checkpoint_utils, tasks
from fairseq.trainer import Trainer

from alphadm_fairseq.checkpoints import divergence
from alphadm_fairseq.compat.expressions import flags_with_code

from ..commands import ALPHADM, TRANSFORMER, logged
from ..corpora import contents
from ..in_process import config, parse, trainer_for
from ..runs import RUN, STOCK, before_update, editing, train_here, trained, with_swapped_words

ONE_UPDATE = ["--max-update", "1"]


@pytest.fixture
def folder(once, tiny_data, tmp_path):
    return shutil.copytree(trained(once, tiny_data), tmp_path / "run")


def load(data, flags, *checkpoints):
    task = tasks.setup_task(config(parse(data, *flags)).task)
    return checkpoint_utils.load_model_ensemble([str(path) for path in checkpoints], task=task)[0]


@pytest.mark.parametrize("flags", [RUN, STOCK], ids=["our task", "stock task"])
@pytest.mark.parametrize("lang", ["de", "en"])
def test_an_ensemble_names_the_file_and_the_dictionary(tiny_data, folder, tmp_path, flags, lang):
    other = with_swapped_words(tiny_data, tmp_path / "other", lang)
    stock, ours = folder / "checkpoint1.pt", folder / "checkpoint2.pt"
    assert len(load(tiny_data, flags, stock, ours)) == 2
    with editing(stock) as state:  # so that it fits any dictionaries
        state["task_state"]["alphadm_fairseq"]["dictionaries"] = {}
    with pytest.raises(RuntimeError, match=rf"checkpoint2.pt .* \(dict.{lang}.txt has other words"):
        load(other, flags, stock, ours)


def test_a_checkpoint_without_a_record_is_checked_by_what_is_known(tiny_data, folder, caplog):
    other, path = with_swapped_words(tiny_data, folder.parent / "other"), folder / "checkpoint1.pt"
    with editing(path) as state:
        state["task_state"] = {}
    assert load(tiny_data, STOCK, path)
    assert not caplog.messages
    wrong = r"checkpoint1.pt .* \(dict.en.txt has other words"
    with pytest.raises(RuntimeError, match=wrong):  # by the folder that it was trained on
        train_here(other, other, *RUN, *ONE_UPDATE, "--finetune-from-model", path)

    with editing(path) as state:
        state["cfg"]["task"]["data"] = "on/another/machine"
    assert load(other, STOCK, path)
    assert "only their size is checked" in caplog.text
    shutil.copy(tiny_data / "dict.en.txt", folder)
    with pytest.raises(RuntimeError, match=wrong):  # by the file beside it
        load(other, STOCK, path)
    with (other / "dict.de.txt").open("a") as file:
        file.write("more 1\n")
    with pytest.raises(RuntimeError, match=r"dict.de.txt gives \d+ symbols, not"):
        load(other, STOCK, path)


def test_the_symbols_count_and_not_their_frequencies(tiny_data, folder, tmp_path):
    data = shutil.copytree(tiny_data, tmp_path / "data")
    words = [line.split()[0] for line in (data / "dict.en.txt").read_text("utf-8").splitlines()]
    (data / "dict.en.txt").write_text("".join(f"{word} 1\n" for word in words), "utf-8")
    assert load(data, RUN, folder / "checkpoint1.pt")
    (data / "dict.en.txt").write_text("".join(f"{word} 1\n" for word in words[:-1]), "utf-8")
    with pytest.raises(RuntimeError, match=f"gives {len(words) + 3} symbols, not {len(words) + 4}"):
        load(data, RUN, folder / "checkpoint1.pt")


def test_resuming_and_fine_tuning_with_other_dictionaries_are_refused(tiny_data, folder, tmp_path):
    other = with_swapped_words(tiny_data, tmp_path / "other")
    with pytest.raises(RuntimeError, match=r"checkpoint_last\.pt was trained .*\(dict\.en\.txt"):
        train_here(other, folder, *RUN, "--max-epoch", "4")
    with pytest.raises(RuntimeError, match=r"checkpoint1\.pt was trained with other dictionaries"):
        train_here(
            other, tmp_path, *RUN, *ONE_UPDATE, "--finetune-from-model", folder / "checkpoint1.pt"
        )


def test_a_later_format_is_refused_and_not_taken_for_damage(tiny_data, folder):
    with editing(folder / "checkpoint_last.pt") as state:
        state["task_state"]["alphadm_fairseq"]["version"] = 2
    with pytest.raises(RuntimeError, match=r"checkpoint_last\.pt has format version 2.* upgrade"):
        train_here(tiny_data, folder, *RUN, "--max-epoch", "4")
    with pytest.raises(RuntimeError, match=r"checkpoint_last\.pt has format version 2.* upgrade"):
        load(tiny_data, STOCK, folder / "checkpoint_last.pt")


def test_decoding_names_a_damaged_file(tiny_data, folder):
    (folder / "checkpoint1.pt").write_bytes(b"")
    with pytest.raises(RuntimeError, match=r"checkpoint1\.pt is not an intact checkpoint"):
        load(tiny_data, RUN, folder / "checkpoint1.pt")


@pytest.mark.parametrize("hidden_in", ["pickle", "flag"])
def test_no_way_of_opening_a_checkpoint_runs_its_code(tiny_data, folder, tmp_path, hidden_in):
    mark, path = tmp_path / "ran", folder / "checkpoint_last.pt"

    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(mark),)

    with editing(path) as state:
        if hidden_in == "pickle":
            state["extra_state"]["note"] = Payload()
        else:
            state["cfg"]["model"].decoder_attention = f"__import__('os').mkdir({str(mark)!r}) or 1"
    message = {"pickle": r"last\.pt needs \w+\.mkdir", "flag": r"last\.pt has code in its saved"}
    for opening in (
        lambda: load(tiny_data, RUN, path),
        lambda: train_here(tiny_data, folder, *RUN, "--max-epoch", "4"),
        lambda: train_here(tiny_data, tmp_path, *RUN, *ONE_UPDATE, "--finetune-from-model", path),
    ):
        with pytest.raises(RuntimeError, match=message[hidden_in]):
            opening()
    with pytest.raises(Exception, match=r"mkdir|has code"):
        load(tiny_data, STOCK, path)
    assert not mark.exists()


@pytest.mark.parametrize(
    ("value", "is_code"),
    [
        ("[(512, 3)] * 20 + [(768, -1)]", False),
        ("10000,50000", False),
        ("True", False),
        ("/models/a b.pt", False),
        (" print(1)", True),
        (b"print(1)", True),
        ("[0 for x.y in [1]]", True),
        ("${common.log_file}", True),
    ],
)
def test_what_counts_as_code_in_a_flag(value, is_code):
    assert any(flags_with_code({"model": {"inner": [{"encoder_layers": value}]}})) == is_code
    assert not any(flags_with_code({"checkpoint": {"save_dir": value}}))


def spoil(trainer):
    trainer.get_model().decoder.fc_out.bias.data[5] = torch.nan


@pytest.mark.parametrize(
    "flags", ["", "--proposal model --alpha 1 --restore-file {}/checkpoint3.pt"]
)
def test_an_update_that_fails_on_bad_weights_gives_advice(tiny_data, folder, flags):
    before = contents(folder)
    advice = r"diverged after 10 updates.* --clip-norm 5, from --restore-file .*checkpoint_best\.pt"
    with before_update(10, spoil), pytest.raises(RuntimeError, match=advice):
        train_here(tiny_data, folder, *RUN, "--max-epoch", "4", *flags.format(folder).split())
    assert before.items() <= contents(folder).items()


def test_the_advice_can_be_followed(tiny_data, tmp_path):
    flags = [*RUN, "--lr-scheduler", "dev_decay", "--max-epoch", "2", "--checkpoint-suffix=-a"]
    with before_update(4, spoil), pytest.raises(RuntimeError) as raised:
        train_here(tiny_data, tmp_path, *flags)
    advised = str(raised.value).partition(", from ")[2].split()
    log = train_here(tiny_data, tmp_path, *flags, "--lr", "0.1", *advised)
    assert [(epoch["epoch"], epoch["lr"]) for epoch in logged(log, "train")] == [(2, 0.1)]


@pytest.mark.parametrize(
    ("flags", "symptom"),
    [
        ("--lr 1e30", "the validation perplexity is (inf|nan)"),
        ("--lr 1e38 --weight-decay 1e38 --disable-validation", "weight is not finite"),
        ("--lr 1e38 --weight-decay 1e38 --disable-validation --no-save", "weight is not finite"),
    ],
)
def test_a_last_update_that_diverges_is_not_saved(tiny_data, tmp_path, flags, symptom):
    with pytest.raises(RuntimeError, match=f"diverged after 1 updates: .*{symptom}"):
        train_here(tiny_data, tmp_path, *RUN, *ONE_UPDATE, *flags.split())
    assert contents(tmp_path) == {}


def test_a_buffer_that_only_marks_a_device_may_hold_anything(tiny_data, tmp_path):
    def fill(trainer):
        trainer.get_model().encoder.embed_positions._float_tensor.fill_(torch.nan)

    flags = [*ALPHADM, *TRANSFORMER, *"--optimizer adam --lr 0.01 --batch-size 8".split()]
    with before_update(0, fill):
        train_here(tiny_data, tmp_path, *flags, "--max-update", "1")
    assert "resuming from" in train_here(tiny_data, tmp_path, *flags, "--max-update", "2")


def test_other_failures_are_not_called_divergence(tiny_data, tmp_path):
    failing = mock.patch.object(Trainer, "clip_grad_norm", side_effect=KeyError("theirs"))
    with failing, pytest.raises(KeyError, match="theirs"):
        train_here(tiny_data, tmp_path, *RUN, *ONE_UPDATE)
    for norm, is_divergence in [("1.5", False), ("nan", True)]:
        error = FloatingPointError(f"inconsistent between workers\nrank   1 = {norm}")
        with pytest.raises(RuntimeError, match="diverged") if is_divergence else nullcontext():
            divergence.check_failed_update(error, trainer_for(tiny_data, *RUN))
