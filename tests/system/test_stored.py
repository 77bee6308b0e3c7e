"""What earlier releases stored still opens, and what docs/stability.md promises still exists."""

import csv
import json
import math
import re
import shutil
from dataclasses import asdict

import pytest
import torch
from fairseq import checkpoint_utils

import alphadm_fairseq
from alphadm_fairseq.text.manifest import Manifest

from ..commands import ALPHADM, ROOT, logged, weights
from ..corpora import alphadm, attempt
from ..in_process import parse
from ..runs import train_here, with_swapped_words

STORED = ROOT / "tests" / "stored"
DATA, CHECKPOINT, EXPORT = (STORED / x for x in ("data-v1", "checkpoint-v1.pt", "export-v1.pt"))
FLAGS = """--alpha 0.3 --arch lstm_alphadm_iwslt14 --encoder-embed-dim 4 --encoder-hidden-size 2
    --decoder-embed-dim 4 --decoder-hidden-size 4 --optimizer adam --lr 0.1 --batch-size 8
    --lr-scheduler dev_decay --lr-floor 0.01 --patience 50""".split()


def promised(heading, pattern):
    page = (ROOT / "docs" / "stability.md").read_text("utf-8")
    found = re.findall(pattern, page.split(f"## {heading}\n")[1].split("\n#")[0], re.MULTILINE)
    assert found
    return found


@pytest.mark.parametrize("path", [CHECKPOINT, EXPORT], ids=lambda path: path.name)
def test_a_stored_model_has_its_loss_and_knows_its_dictionaries(path, tmp_path):
    (model,), _, task = checkpoint_utils.load_model_ensemble_and_task(
        [str(path)], {"data": str(DATA)}
    )
    task.load_dataset("valid")
    batch = task.dataset("valid").collater(list(map(task.dataset("valid").__getitem__, range(4))))
    logits, _ = model.eval()(**batch["net_input"])
    nats = torch.nn.functional.cross_entropy(logits.mT, batch["target"], ignore_index=1).item()
    saved = torch.load(CHECKPOINT)["extra_state"]["val_loss"]
    assert nats / math.log(2) == pytest.approx(saved, abs=1e-3)

    other = with_swapped_words(DATA, tmp_path / "other")
    with pytest.raises(RuntimeError, match="other dictionaries"):
        checkpoint_utils.load_model_ensemble([str(path)], {"data": str(other)})


def test_the_stored_checkpoint_resumes_and_exports(tmp_path):
    shutil.copy(CHECKPOINT, tmp_path / "checkpoint_last.pt")
    log = train_here(DATA, tmp_path, *ALPHADM, *FLAGS, "--max-epoch", "13")
    (epoch,) = logged(log, "train")
    assert (epoch["epoch"], epoch["num_updates"], epoch["lr"]) == (13, 26, 0.01)
    assert "flags have changed" not in log
    old, new = (
        torch.load(path)["task_state"]["alphadm_fairseq"]
        for path in (CHECKPOINT, tmp_path / "checkpoint_last.pt")
    )
    assert new["serial"] == old["serial"] + 1
    assert new["counters"]["patience_runs"] == old["counters"]["patience_runs"] + 1

    alphadm("export", CHECKPOINT, tmp_path / "model.pt")
    assert torch.equal(weights(tmp_path / "model.pt"), weights(EXPORT))


def test_the_stored_folder_has_a_manifest_and_translates():
    assert asdict(Manifest.load(DATA).splits["train"])["pairs"] == 16
    source = b"anna sieht den ball .\n"
    old, new = (alphadm("translate", x, "--data", DATA, stdin=source) for x in (CHECKPOINT, EXPORT))
    assert old.out == new.out != "\n"


def test_a_score_has_the_stored_fields_and_values():
    stored = json.loads((STORED / "score-v1.json").read_bytes())
    texts = (DATA / "text" / name for name in ("valid.en", "test.en"))
    fresh = json.loads(alphadm("score", *texts, "--tokenized", "--json").out)
    for record in (stored, fresh):  # The signature ends in sacreBLEU's own version.
        record["signature"] = record["signature"].partition("|version:")[0]
    for name, value in stored.items():
        assert fresh[name] == pytest.approx(value)


def test_the_stored_sweep_is_still_done_and_gives_its_report(tmp_path):
    sweep = shutil.copytree(STORED / "sweep-v1", tmp_path / "sweep")
    flags = ["--data", DATA, "--out", sweep]
    assert "2 runs, of which 2 are done" in alphadm("sweep", sweep / "config.toml", *flags).out
    shutil.copy(STORED / "sweep-v1/sweep.json", sweep)
    assert "Missing" not in alphadm("report", sweep).out
    stored, fresh = (
        list(csv.DictReader(path.read_text("utf-8").splitlines()))
        for path in (sweep / "runs.csv", sweep / "report/runs.csv")
    )
    assert all(old.items() <= new.items() for old, new in zip(stored, fresh, strict=True))


def test_the_promised_names_flags_and_commands_exist():
    assert set(promised("Python", r"^\| `(\w+)`")) == set(alphadm_fairseq.__all__)
    known = vars(parse(DATA, *ALPHADM, *FLAGS))
    assert {x.replace("-", "_") for x in promised("Flags", r"`--([a-z-]+)`")} <= known.keys()
    for command in promised("Commands", r"^\| `alphadm ([\w-]+)"):
        assert attempt(command, "--help").code == 0


def test_the_stored_folder_of_version_2_is_what_its_manifest_makes(tmp_path):
    stored, flags = STORED / "data-v2", ["-s=de", "-t=en", "--out", tmp_path / "new"]
    sets = [f"--{split}={stored}/text/{split}" for split in ("train", "valid")]
    alphadm("prepare", *flags, *sets, "--vocabulary-from", stored)
    for path in [*stored.glob("*.bin"), *stored.glob("text/*")]:
        assert (tmp_path / "new" / path.relative_to(stored)).read_bytes() == path.read_bytes()
