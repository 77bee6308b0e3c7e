"""Each way of getting the plugin runs the main job, in an environment of its own.

Those environments borrow torch and fairseq from this one by a path entry. That brings none of
this environment's .pth files, so neither the start-up hook nor the editable install.
"""

import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from ..commands import BIN, LSTM, ROOT, SGD, hypotheses, run

PIP_INSTALL = "-m pip install --no-deps --no-build-isolation --no-index --ignore-installed".split()


@pytest.fixture
def clone(tmp_path):
    """The files that a build needs, as they are in the working tree."""
    folder = tmp_path / "clone"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "alphadm_fairseq", folder / "alphadm_fairseq", ignore=ignore)
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture
def python(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    folder = tmp_path / "venv"
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run(
        folder / "bin/python", "-c", "import alphadm_fairseq", check=False, cwd=site
    ).returncode
    return folder / "bin/python"


def assert_main_job_runs(launcher, user_dir, data, folder):
    task = [data, "--user-dir", user_dir, "--task", "raml_augmented_translation", "--cpu"]
    flags = ["--criterion", "alpha_divergence", *LSTM, *SGD, "--max-epoch", "1"]
    run(*launcher, BIN / "fairseq-train", *task, *flags, cwd=folder)
    flags = ["--path", "checkpoints/checkpoint_best.pt", "--beam", "10", "--max-len-b", "5"]
    output = run(*launcher, BIN / "fairseq-generate", *task, *flags, cwd=folder).stdout
    assert len(hypotheses(output)) == 16


def test_a_wheel_built_from_the_sdist(clone, python, tiny_data, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", clone)
    run(python, *PIP_INSTALL, *(tmp_path / "dist").glob("*.whl"))
    shutil.rmtree(clone)
    assert_main_job_runs([python], "alphadm_fairseq", tiny_data, tmp_path)


def test_pip_install_from_git(clone, python, tiny_data, tmp_path):
    git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All files"]):
        run(*git, *command)
    run(python, *PIP_INSTALL, f"git+{clone.as_uri()}")
    shutil.rmtree(clone)
    assert_main_job_runs([python], "alphadm_fairseq", tiny_data, tmp_path)


# Stands for an environment whose owner has got fairseq to import in some other way, and which has
# none of our other dependencies. The rest is up to --user-dir, after fairseq has been imported.
ALREADY_RUNS = """
import runpy, sys
from types import SimpleNamespace
sys.modules.update(dict.fromkeys(["sacremoses", "subword_nmt", "rapidfuzz", "xopen", "langcodes"]))
configs = SimpleNamespace(**runpy.run_path(sys.argv.pop(1)))
configs.provide_typing_io()
with configs.hashable_dataclasses():
    import hydra.core.plugins
    configs.scan_plugins_without_find_module(hydra.core.plugins)
    import fairseq.trainer
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_a_plain_clone_where_fairseq_already_runs(clone, python, tiny_data, tmp_path):
    package = clone / "alphadm_fairseq"
    launcher = [python, "-c", ALREADY_RUNS, package / "compat" / "configs.py"]
    assert_main_job_runs(launcher, package, tiny_data, tmp_path)


@pytest.mark.parametrize(
    ("env", "named"),
    [({"CXX": "no-such-compiler"}, "needs a C++ compiler"), ({"PYTHON": "false"}, "3.10 to 3.13")],
)
def test_setup_says_what_is_missing_before_it_installs(tmp_path, env, named):
    target = tmp_path / "venv"
    done = run(ROOT / "scripts/setup", env={"ALPHADM_VENV": str(target), **env}, check=False)
    assert done.returncode == 1
    assert named in done.stdout
    assert not Path(target).exists()


def test_the_demo_leaves_a_folder_that_is_not_its_own(tmp_path):
    (tmp_path / "data").write_text("mine")
    assert run(ROOT / "scripts/demo", tmp_path, check=False).returncode == 1
    assert (tmp_path / "data").read_text() == "mine"
