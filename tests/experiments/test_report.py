"""`alphadm report`, on made-up results whose statistics are worked by hand."""

import csv
import json
import random
from dataclasses import replace

import pytest
from scipy import stats

from alphadm_fairseq.experiments import plots, tables
from alphadm_fairseq.experiments.findings import TOKENIZED, Findings
from alphadm_fairseq.text import significance

from ..commands import ROOT, run
from ..corpora import alphadm, error_line, write_lines
from ..sweeps import made_up_sweep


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
    assert r"ours & 3 & \textbf{31.00 $\pm$ 1.00} \\" in (report / "table1.tex").read_text()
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


def p_values(sweep, references, translations):
    """`translations` has a pair for each seed: the baseline's, and the other system's."""
    plan = made_up_sweep(sweep, {name: [1] * len(translations) for name in ("ml", "ours")})
    for system, by_seed in zip(plan.systems, zip(*translations, strict=True), strict=True):
        for each, sentences in zip(system.runs, by_seed, strict=True):
            path = each.translations(sweep, "test", 1).words
            path.parent.mkdir(parents=True)
            write_lines(path, sentences)
            write_lines(path.with_suffix(".ref"), references)
    (record,) = tables.differences(Findings(sweep, None), TOKENIZED).records
    return [float(x.partition(": ")[2]) for x in record["p_by_seed"].split(", ")]


def noisy(sentences, rng, errors=0.25):
    return [" ".join("x" if rng.random() < errors else w for w in x.split()) for x in sentences]


REFERENCES = [" ".join(random.Random(seed).choices("abcdefgh", k=9)) for seed in range(40)]


def test_a_paired_test_equals_the_sacrebleu_commands(tmp_path):
    rng = random.Random(1)
    p_values(tmp_path, REFERENCES, [(noisy(REFERENCES, rng), noisy(REFERENCES, rng))])
    alphadm("report", tmp_path)
    paths = sorted(tmp_path.glob("runs/*/*.hyp"))
    flags = "--paired-ar --paired-ar-n 1000 -tok none --smooth-method none -q -f json".split()
    theirs = run("sacrebleu", paths[0].with_suffix(".ref"), "-i", *paths, *flags).stdout
    expected = json.loads(theirs)[1]["BLEU"]["p_value"]
    assert 0.01 < expected < 0.9
    assert rows(tmp_path / "report/differences.csv")[0]["p_by_seed"] == f"1: {expected:.3f}"


def test_systems_that_do_not_differ_raise_false_alarms_at_the_stated_rate(tmp_path, monkeypatch):
    monkeypatch.setattr(significance, "TRIALS", 99)
    rng = random.Random(1)
    pairs = [(noisy(REFERENCES, rng), noisy(REFERENCES, rng)) for _ in range(300)]
    found = p_values(tmp_path, REFERENCES, pairs)
    for level in (0.05, 0.2, 0.5):
        low, high = stats.binom.interval(0.95, len(found), level)
        assert low <= sum(p <= level for p in found) <= high


def test_a_real_difference_is_found_in_both_directions_and_a_single_sentence_is_not(tmp_path):
    rng = random.Random(1)
    good, bad = noisy(REFERENCES, rng, 0.1), noisy(REFERENCES, rng, 0.4)
    pairs = [(good, bad), (bad, good), (bad, bad), (bad, [REFERENCES[0], *bad[1:]])]
    assert p_values(tmp_path, REFERENCES, pairs) == [0.001, 0.001, 1, 1]


def test_runs_from_different_releases_are_flagged(tmp_path):
    plan = made_up_sweep(tmp_path, {"ml": [1, 1, 1]})
    for each, version in zip(plan.systems[0].runs, ("0.1.0", "0.1.0", "0.2.0"), strict=True):
        result = replace(each.result(tmp_path), software={"alphadm-fairseq": version})
        result.save(each.result_path(tmp_path))
    assert "alphadm-fairseq: 2 with 0.1.0, 1 with 0.2.0" in alphadm("report", tmp_path).out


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
    (band,) = panel.patches
    assert (band.get_y(), band.get_height()) == (27, 1)
    assert [text.get_text().split(":")[0] for text in figure.legends[0].texts] == ["fixed", "ml"]


def test_a_line_of_figure_2_is_named_after_every_system_on_it():
    figure = plots.bleu_against_alpha(Findings(ROOT / "measurements/multi30k/table", None))
    assert figure.legends[0].texts[0].get_text().startswith("RAML and α-DM:")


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
    assert "sweep.json does not exist" in error_line("report", tmp_path)
    made_up_sweep(tmp_path, {"ml": [1]})
    assert "--split valid" in error_line("report", tmp_path, "--split", "valid")
    (path,) = (tmp_path / "results").iterdir()
    text = path.read_text()
    path.write_text(text.replace('"version": 1', '"version": 2'))
    assert f"{path} has format version 2" in error_line("report", tmp_path)
    path.write_text(text[:50])
    assert f"{path} is damaged" in error_line("report", tmp_path)
