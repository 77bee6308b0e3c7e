"""`alphadm report`, on made-up results whose statistics are worked by hand."""

import csv
import json
import random

import pytest

from alphadm_fairseq.experiments import plots
from alphadm_fairseq.experiments.findings import Findings

from ..commands import run
from ..sweeps import made_up_sweep
from ..text import alphadm, refusal, write_lines


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_means_and_intervals_equal_a_case_worked_by_hand(tmp_path):
    made_up_sweep(tmp_path, {"ml": [27, 28, 29], "ours": [30, 31, 32], "once": [27.5]})
    output = alphadm("report", tmp_path).out
    assert "| ours | 3 | 31.00 ± 1.00 |" in output
    assert "| once | ml | 1 | −0.50 | n/a | n/a |" in output
    assert "Missing" not in output
    assert "To check" not in output
    report = tmp_path / "report"
    assert r"ours & 3 & 31.00 $\pm$ 1.00 \\" in (report / "table1.tex").read_text()
    assert [(x["mean"], x["sd"]) for x in rows(report / "table1.csv")][1:] == [
        ("31.0", "1.0"),
        ("27.5", ""),
    ]
    half = 2.7764 * (1 / 3 + 1 / 3) ** 0.5  # Student's t for four degrees of freedom
    ours = rows(report / "differences.csv")[0]
    assert [float(ours[x]) for x in ("low", "high")] == pytest.approx(
        [3 - half, 3 + half], abs=1e-3
    )
    assert "| ours | 2 | 2 | 3 | 31.00 | 10.00 | 1.50 |" in (report / "runs.md").read_text()


def test_a_paired_test_equals_the_sacrebleu_commands(tmp_path):
    plan = made_up_sweep(tmp_path, {"ml": [1], "ours": [2], "twin": [1]})
    rng = random.Random(1)
    references = [rng.choices("abcdefgh", k=9) for _ in range(40)]
    paths = [system.runs[0].translations_path(tmp_path, "test", 1) for system in plan.systems]
    for path, seed in zip(paths, (2, 3, 2), strict=True):
        rng.seed(seed)
        path.parent.mkdir(parents=True)
        write_lines(path, [" ".join(rng.choice([w, w, w, "x"]) for w in x) for x in references])
        write_lines(path.with_suffix(".ref"), map(" ".join, references))
    alphadm("report", tmp_path)
    flags = "--paired-bs --tokenize none --smooth-method none --quiet --format json".split()
    theirs = run("sacrebleu", paths[0].with_suffix(".ref"), "-i", *paths[:2], *flags).stdout
    expected = json.loads(theirs)[1]["BLEU"]["p_value"]
    assert 0.01 < expected < 0.9
    found = [x["p_by_seed"] for x in rows(tmp_path / "report/differences.csv")]
    assert found == [f"1: {expected:.3f}", "1: 1.000"]


def test_an_unfinished_sweep_says_what_is_missing_and_flags_a_stray_run(tmp_path):
    plan = made_up_sweep(tmp_path, {"ml": [30, 18, 30.4], "ours": [31, None, None, None]})
    _, failed, started, _ = plan.systems[1].runs
    for unfinished in (failed, started):
        unfinished.folder(tmp_path).mkdir(parents=True)
    failed.failure_path(tmp_path).write_text("it diverged\n")
    output = alphadm("report", tmp_path).out
    assert "| ours | 1 of 4 | 31.00 |" in output
    for line in ("2: failed: it diverged", "3: not finished", "4: not started"):
        assert f"- ours, seed {line}\n" in output
    assert output.count("is far from") == 1
    assert "- ml, seed 2: BLEU 18.00" in output


def test_a_report_of_nothing_leaves_no_earlier_figure_or_table(tmp_path):
    alphas = {"a": ("f", 0.1), "b": ("f", 0.2)}
    made_up_sweep(tmp_path, {"a": [1], "b": [2]}, alphas=alphas)
    alphadm("report", tmp_path)
    assert (tmp_path / "report/figure2.pdf").is_file()
    for path in (tmp_path / "results").iterdir():
        path.unlink()
    assert "| a | 0 of 1 | n/a |" in alphadm("report", tmp_path).out
    assert {path.stem for path in (tmp_path / "report").iterdir()} == {"report", "table1"}


def test_figure_2_has_a_dot_a_seed_a_line_a_family_and_level_baselines(tmp_path):
    scores = {"ml": [27, 28], "high": [26], "low": [29, 30], "alone": [5]}
    alphas = {"high": ("fixed", 0.8), "low": ("fixed", 0.2), "alone": ("tilted", 0.4)}
    made_up_sweep(tmp_path, scores, alphas=alphas)
    figure = plots.bleu_against_alpha(Findings(tmp_path, None))
    (panel,) = figure.axes
    family, baseline = panel.lines
    assert family.get_xydata().tolist() == [[0.2, 29.5], [0.8, 26]]
    assert list(baseline.get_ydata()) == [27.5, 27.5]
    assert panel.collections[0].get_offsets().tolist() == [[0.2, 29], [0.2, 30], [0.8, 26]]
    assert [text.get_text() for text in figure.legends[0].texts] == ["fixed", "ml (baseline)"]


def test_a_systems_name_stays_text(tmp_path):
    name = r"=a|b_<i>&$\x$ 5%"
    made_up_sweep(tmp_path, {name: [1], "_hidden": [2]})
    assert r"| =a\|b\_\<i\>\&\$\\x\$ 5% | 1 |" in alphadm("report", tmp_path).out
    latex = r"=a\textbar{}b\_\textless{}i\textgreater{}\&\$\textbackslash{}x\$ 5\% & 1 &"
    assert latex in (tmp_path / "report/table1.tex").read_text()
    assert rows(tmp_path / "report/table1.csv")[0]["system"] == f"'{name}"
    legend = plots.curves(Findings(tmp_path, None)).legends[0]
    assert [text.get_text() for text in legend.texts] == [name, "_hidden"]


def test_the_command_prints_only_its_report_even_in_an_ascii_locale(tmp_path):
    made_up_sweep(tmp_path, {"α": [1, 2]})
    env = {"PYTHONIOENCODING": "ascii", "MPLCONFIGDIR": str(tmp_path / "no fonts yet")}
    output = run("alphadm", "report", tmp_path, env=env).stdout
    assert "| α | 2 | 1.50 ± 0.71 |" in output
    assert "INFO" not in output


def test_what_cannot_be_read_is_refused_by_name(tmp_path):
    assert "sweep.json does not exist" in refusal("report", tmp_path)
    made_up_sweep(tmp_path, {"ml": [1]})
    assert "--split valid" in refusal("report", tmp_path, "--split", "valid")
    (path,) = (tmp_path / "results").iterdir()
    text = path.read_text()
    path.write_text(text.replace('"version": 1', '"version": 2'))
    assert f"{path} has format version 2" in refusal("report", tmp_path)
    path.write_text(text[:50])
    assert f"{path} is damaged" in refusal("report", tmp_path)
