"""From raw files to a table with the real commands, as docs/workflow.md goes."""

import csv
import json
import shutil
import subprocess

import pytest

from alphadm_fairseq.corpus import demo

from ..commands import run
from ..corpora import alphadm, contents, error_line, lines
from ..sweeps import write_config

TRAIN = """--arch transformer --encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 32
    --encoder-ffn-embed-dim 64 --encoder-attention-heads 2 --decoder-attention-heads 2
    --share-all-embeddings --dropout 0.05 --optimizer adam --lr 0.01 --batch-size 32
    --max-epoch 10 --keep-last-epochs 2 --num-workers 0 --cpu"""
SYSTEMS = """
[systems.short]
train = "--preset label-smoothing --max-epoch 2"
[systems.ours]
train = "--preset recommended"
"""


def test_from_raw_files_to_a_table(tmp_path):
    text, data, out = tmp_path / "text", tmp_path / "data", tmp_path / "sweep"
    demo.write(text, {"train": 800, "valid": 40, "test": 40})
    sets = [f"--{split}={text / split}" for split in ("train", "valid", "test")]
    flags = "-s de -t en --subwords sentencepiece --bpe 400 --joined-dictionary".split()
    alphadm("prepare", *flags, *sets, "--out", data)
    keys = {"splits": ["valid", "test"], "beams": [3], "average": 2, "tune_lenpen": True}
    config = write_config(tmp_path, data, SYSTEMS, train=TRAIN, generate=None, **keys)
    alphadm("sweep", config, "--out", out, "--jobs", "2")

    (folder,), export = out.glob("runs/ours.*"), tmp_path / "export"
    alphadm("average", folder, "--last", "2", "--output", tmp_path / "average.pt")
    alphadm("export", tmp_path / "average.pt", export)
    before = contents(data)
    assert "is not an export" in error_line("export", tmp_path / "average.pt", data, "--overwrite")
    assert contents(data) == before
    shutil.rmtree(data)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    export.rename(elsewhere / "model")
    (result,) = (json.loads(x.read_bytes()) for x in out.glob("results/ours.*.json"))
    command = ["model", "--beam", "3", "--lenpen", result["scores"]["valid"]["3"]["lenpen"]]
    sources = (text / "test.de").read_text("utf-8")
    done = run(
        "alphadm", "translate", *command, input=sources, cwd=elsewhere, stderr=subprocess.PIPE
    )
    systems = [next(out.glob(f"results/{name}.*.test.beam3.txt")) for name in ("short", "ours")]
    assert done.stdout.splitlines() == lines(systems[1])

    printed = alphadm("score", *systems, text / "test.en", "--json").out
    short, ours = map(json.loads, printed.splitlines())
    assert ours["score"] > max(30, short["score"])
    flags = "-m bleu chrf --paired-ar --paired-ar-n 1000 -q -f json".split()
    theirs = json.loads(run("sacrebleu", text / "test.en", "-i", *systems, *flags).stdout)[1]
    for record in (ours, ours["chrf"]):
        assert record["score"] == pytest.approx(theirs[record["name"]]["score"])
        assert record["p_value"] == pytest.approx(theirs[record["name"]]["p_value"])

    alphadm("report", out)
    with (out / "report/table1.csv").open() as file:
        row = list(csv.DictReader(file))[1]
    assert float(row["mean"]) == pytest.approx(ours["score"], abs=1e-4)
    assert float(row["chrf_mean"]) == pytest.approx(ours["chrf"]["score"], abs=1e-4)
    table = (out / "report/table1.tex").read_text("utf-8")
    assert "sacreBLEU, beam 3 & chrF, beam 3" in table
    assert rf"\textbf{{{ours['score']:.2f}$^\dagger$}}" in table
    figure = (out / "report/curves.pdf").read_bytes()
    assert b"/Type3" not in figure
    assert b"/FontFile2" in figure
