import os
import signal

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from alphadm_fairseq.corpus import demo

from .commands import binarise

# The tests run side by side, one a core, and so do the commands that they start.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


SLOW = """system/ test_decoding test_translator test_resuming test_cluster test_inputs test_output
    test_measurements test_average test_api test_estimators""".split()


def pytest_itemcollected(item):
    if any(part in item.nodeid.partition("::")[0] for part in SLOW):
        item.add_marker("slow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """once(name, build) calls build(folder) once for all test processes, and returns the folder."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent

    def built(name, build):
        folder, done = root / name, root / f"{name}.done"
        with FileLock(root / f"{name}.lock"):
            if not done.exists():
                folder.mkdir(exist_ok=True)
                build(folder)
                done.touch()
        return folder

    return built


@pytest.fixture(scope="session")
def tiny_data(once):
    """Binarised synthetic text, with `<unk>` and fillers: 72 training pairs, 16 and 16 held out."""

    def build(folder):
        demo.write(folder / "text", {"train": 72, "valid": 16, "test": 16})
        binarise(folder / "text", folder / "data", "--thresholdtgt", "2")

    return once("tiny", build) / "data"
