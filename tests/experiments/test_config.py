"""What `alphadm sweep` makes of a config, before anything trains."""

import re
import shutil

import pytest
import torch

from alphadm_fairseq.experiments import launchers

from ..commands import ROOT
from ..corpora import alphadm, error_line, write_lines
from ..sweeps import SYSTEMS, TRAIN, commands, value, write_config

DATA = ROOT / "tests/stored/data-v1"


def dry_run(config, *flags):
    return alphadm("sweep", config, "--out", config.parent / "out", "--dry-run", *flags).out


def names(config, *flags):
    trainings = commands(dry_run(config, *flags), "fairseq-train")
    return [value(words, "--save-dir").rpartition("/")[2] for words in trainings]


def test_a_dry_run_prints_every_command_and_writes_nothing(tmp_path):
    systems = SYSTEMS + '[systems.a]\nseeds = [2]\ngrid = { alpha = [0.1, 0.2], "--tau" = [2] }\n'
    config = write_config(tmp_path, DATA, systems, seeds=[1, 2], beams=None, splits=None)
    output = dry_run(config)
    trainings = commands(output, "fairseq-train")
    assert [value(words, "--seed") for words in trainings] == ["1", "2", "2", "2"]
    assert {"--alpha=0.2", "--tau=2"} <= set(trainings[-1])
    assert "# a (alpha 0.2, tau 2), seed 2" in output
    decodings = [
        (value(x, "--gen-subset"), value(x, "--beam")) for x in commands(output, "fairseq-generate")
    ]
    assert decodings == 4 * [("valid", "1"), ("valid", "10"), ("test", "1"), ("test", "10")]
    assert not (tmp_path / "out").exists()


def test_names_and_paths_stay_text_in_commands(tmp_path):
    data = shutil.copytree(DATA, tmp_path / "it's $(my) data")
    config = write_config(tmp_path, data, '[systems."../a `b`; $c"]\n')
    (words,) = commands(dry_run(config), "fairseq-train")
    assert words[1] == str(data)
    assert re.fullmatch(r".*/out/runs/a-b-c\.seed1\.\w+", value(words, "--save-dir"))


@pytest.mark.parametrize(
    ("keys", "systems", "named"),
    [
        ({"seed": [1]}, SYSTEMS, "seed: unknown key; did you mean 'seeds'"),
        ({"seeds": 3}, SYSTEMS, "seeds: input should be a valid list; got 3"),
        ({"seeds": [1, 1]}, SYSTEMS, "seeds: .* none twice"),
        ({"seeds": [True]}, SYSTEMS, "seeds: input should be a valid integer"),
        ({"beams": [0]}, SYSTEMS, "beams: input should be greater than or equal to 1"),
        ({"splits": ["train"]}, SYSTEMS, "splits: input should be 'valid' or 'test'"),
        ({"baselines": ["mle"]}, SYSTEMS, "baselines: .* did you mean 'ml'"),
        ({"version": 2}, SYSTEMS, "version: .* upgrade"),
        ({"train": "--arch lstm"}, SYSTEMS, "systems.ml .* --optimizer"),
        ({"train": None}, SYSTEMS, "systems.ml .* --arch"),
        ({"train": f"{TRAIN} --max-epoch 0"}, SYSTEMS, "never end"),
        ({"train": f"{TRAIN} --seed=3"}, SYSTEMS, "train: leave out --seed"),
        ({"train": f"{TRAIN} --lr '1"}, SYSTEMS, "train: no closing quotation"),
        ({"train": ["--lr", "1"]}, SYSTEMS, "train: expected text"),
        ({"generate": "--beam 5"}, SYSTEMS, "generate: leave out --beam"),
        ({"generate": "--lenpenn 1"}, SYSTEMS, "generate: .*unrecognized arguments: --lenpenn"),
        ({"generate": "--replace-unk --remove-bpe"}, SYSTEMS, "generate: .*--replace-unk"),
        ({}, "", "systems: there is none"),
        ({}, "[systems.a]\nflags = ''", r"systems.a.flags: unknown key"),
        ({}, "[systems.a]\nbeams = [1]", r"systems.a.beams: unknown key"),
        ({}, "[systems.a]\ngrid = { alpha = [0.4, 4] }", "systems.a .*--alpha must be between"),
        ({}, "[systems.a]\ngrid = { alpha = 0.4 }", "systems.a.grid.alpha: .* a valid list"),
        ({}, "[systems.a]\ngrid = { alpha = [true] }", "systems.a.grid.alpha: .*got True"),
        ({}, "[systems]\na = 1", "systems.a: expected a table"),
        ({}, "[systems.a]\ntrain = '--alpah 0'", "systems.a .*unrecognized arguments: --alpah"),
        ({}, "[systems.a]\ntrain = '--valid-subset test'", "systems.a: leave out --valid-subset"),
        ({}, "[systems.a]\ntrain = '--best-checkpoint-metric bleu'", "--eval-bleu"),
        ({}, "[systems.a]\ntrain = '--finetune-from-model no.pt'", "no checkpoint no.pt"),
        ({}, "[systems.a]\nstart_from = 'a'", "systems.a.start_from: no system above"),
        ({}, SYSTEMS + "[systems.a]\nstart_from = 'ml'\nseeds = [2]", "'ml' has no seed 2"),
        ({}, SYSTEMS + SYSTEMS, "is not TOML: .*line 9"),
    ],
)
def test_a_mistake_is_refused_by_its_key_before_anything_trains(tmp_path, keys, systems, named):
    config = write_config(tmp_path, DATA, systems, **keys)
    message = error_line("sweep", config, "--out", tmp_path / "out")
    assert str(config) in message
    assert re.search(named, message)
    assert not (tmp_path / "out").exists()


def test_a_config_without_data_needs_the_flag(tmp_path):
    config = write_config(tmp_path, DATA)
    config.write_text(re.sub("data = .*", "", config.read_text()))
    assert "data: missing" in error_line("sweep", config, "--out", tmp_path / "out")
    assert names(config, "--data", DATA)


def test_data_without_a_scored_split_is_refused(tmp_path):
    data = shutil.copytree(DATA, tmp_path / "data", ignore=shutil.ignore_patterns("test.*"))
    config = write_config(tmp_path, data, splits=["test"])
    assert "no binarised test set" in error_line("sweep", config, "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        (None, "timeout_min"),
        ("slurm_queue = 'a'", "slurm_queue"),
        ("nodes = 2", "nodes"),
        ("slurm_ntasks_per_node = 2", "slurm_ntasks_per_node"),
        ("slurm_additional_parameters = { ntasks = 2 }", "slurm_additional_parameters"),
    ],
)
def test_a_cluster_setting_is_refused_by_its_key(tmp_path, setting, named):
    table = f"timeout_min = 5\n{setting}" if setting else ""
    config = write_config(tmp_path, DATA, f"{SYSTEMS}[submitit]\n{table}")
    message = error_line("sweep", config, "--out", tmp_path / "out", "--cluster", "local")
    assert f"submitit.{named}: " in message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it(tmp_path, encoding):
    config = write_config(tmp_path, DATA, '[systems."α"]\n')
    expected = dry_run(config)
    config.write_bytes(config.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert dry_run(config) == expected


def test_a_runs_name_changes_with_what_its_weights_depend_on_and_nothing_else(tmp_path):
    def digest(data=DATA, systems=SYSTEMS, **keys):
        return names(write_config(tmp_path, data, systems, **keys))[-1].rpartition(".")[2]

    moved = shutil.copytree(DATA, tmp_path / "moved")
    first = digest()
    assert digest(moved, '[systems.b]\ntrain = "--max-edit-ratio=0 --alpha 0"') == first
    assert digest(generate="--lenpen 2", beams=[3]) == first

    with (moved / "dict.en.txt").open("a") as file:
        file.write("new 1\n")
    child = "[systems.rl]\nstart_from = 'ml'\n"
    start = tmp_path / "start.pt"
    others = [digest(moved), digest(seeds=[2]), digest(train=f"{TRAIN} --lr 1")]
    others += [digest(systems=x + child) for x in (SYSTEMS, "[systems.ml]\ntrain = '--tau 2'\n")]
    for contents in (b"one", b"two"):
        start.write_bytes(contents)
        others.append(digest(train=f"{TRAIN} --finetune-from-model {start}"))
    assert len({first, *others}) == 8


def test_a_run_starts_from_the_model_that_is_scored(tmp_path):
    systems, folders = SYSTEMS + "[systems.rl]\nstart_from = 'ml'\n", set()
    for average in (0, 1, 2):
        printed = dry_run(write_config(tmp_path, DATA, systems, average=average))
        (_, child), (scored, _) = (commands(printed, f"fairseq-{x}") for x in ("train", "generate"))
        assert value(child, "--finetune-from-model") == value(scored, "--path")
        folders.add(value(child, "--save-dir"))
    assert len(folders) == 3


@pytest.mark.parametrize(
    ("name", "piece", "flags"),
    [
        ("bpe.codes", "", ["--remove-bpe", "--path"]),
        ("dict.en.txt", "{}@@", ["--remove-bpe", "--path"]),
        ("dict.en.txt", "▁{}", ["--remove-bpe", "sentencepiece", "--path"]),
        ("dict.de.txt", "▁{}", ["--path"]),
    ],
)
def test_the_targets_subwords_are_joined_before_scoring(tmp_path, name, piece, flags):
    data = shutil.copytree(DATA, tmp_path / "data")
    write_lines(data / name, [f"{piece.format(x)} 1" for x in "abc"])
    (words,) = commands(dry_run(write_config(tmp_path, data)), "fairseq-generate")
    assert words[words.index("--num-workers") + 2 : words.index("--path") + 1] == flags


def test_the_papers_two_sweeps_share_their_runs(tmp_path):
    table, figure = (
        names(shutil.copy(ROOT / "examples/iwslt14" / x, tmp_path / x), "--data", DATA)
        for x in ("table1.toml", "figure2.toml")
    )
    assert (len(table), len(figure)) == (40, 100)
    assert set(table) < set(figure)


def test_the_documented_config_and_the_other_examples_are_sound(tmp_path):
    page = (ROOT / "docs/sweeps.md").read_text("utf-8")
    (tmp_path / "page.toml").write_text(page.split("```toml\n")[1].split("```")[0], "utf-8")
    assert len(names(tmp_path / "page.toml", "--data", DATA)) == 12
    for path in (ROOT / "examples/multi30k").glob("*.toml"):
        assert names(shutil.copy(path, tmp_path / path.name), "--data", DATA)


def test_local_jobs_share_the_cores_and_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(launchers, "available_cores", lambda: 12)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert launchers.Local(None, jobs=9).slots == 2
    assert [*map(launchers.Local(3, jobs=9).environment, range(3))] == [
        {"OMP_NUM_THREADS": "4", "CUDA_VISIBLE_DEVICES": gpu} for gpu in "575"
    ]
