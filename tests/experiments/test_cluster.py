"""`alphadm sweep --cluster slurm`, with stand-ins for SLURM's programs."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from alphadm_fairseq.experiments import cluster
from alphadm_fairseq.experiments import sweep as scheduler

from .. import slurm
from ..commands import ROOT
from ..corpora import alphadm, attempt
from ..sweeps import SYSTEMS, TRAIN, commands, value, wait_for, wait_for_an_epoch, write_config

DATA = ROOT / "tests/stored/data-v1"
FULL = "QOSMaxSubmitJobPerUserLimit"


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Runs a sweep against a scenario. A final state is believed after `settle` seconds."""

    def run(scenario, settle=0, **keys):
        slurm.install(tmp_path / "slurm", scenario, monkeypatch)
        for name, seconds in {"_REFRESH": 0.1, "_RETRY": 0, "_SETTLE": settle}.items():
            monkeypatch.setattr(cluster, name, seconds)
        monkeypatch.setattr(scheduler, "_POLL", 0.01)
        config = write_config(tmp_path, DATA, f"{SYSTEMS}[submitit]\ntimeout_min = 60", **keys)
        words = ["sweep", config, "--out", tmp_path / "out", "--cluster", "slurm"]
        for command in commands(alphadm(*words, "--dry-run").out, "fairseq-train"):
            (tmp_path / value(command, "--save-dir")).mkdir(parents=True)
        done = attempt(*words)
        assert len(slurm.calls(tmp_path / "slurm", "sbatch")) == len(scenario)
        return done

    return run


def test_a_job_that_is_suspended_or_requeued_is_waited_for(sweep, tmp_path):
    states = ["CONFIGURING", "SUSPENDED", "RUNNING", "NODE_FAIL", "REQUEUE_HOLD", "RESULT"]
    assert sweep([states], settle=600).code == 0
    assert slurm.calls(tmp_path / "slurm", "scancel") == []


def test_a_job_that_was_interrupted_or_ran_out_of_time_is_submitted_again(sweep):
    ends = [["PREEMPTED"], ["NODE_FAIL"], ["SAVE", "TIMEOUT"]]
    assert sweep([*ends, ["SUSPENDED", "SUSPENDED", "RESULT"]]).code == 0


@pytest.mark.parametrize(
    ("states", "message"),
    [
        (["SAVE", "CANCELLED by 1000"], "job 1 ended as CANCELLED"),
        (["TIMEOUT"], "raise timeout_min"),
        (["OUT_OF_MEMORY"], "job 1 ended as OUT_OF_MEMORY"),
    ],
)
def test_a_job_that_was_cancelled_or_cannot_advance_fails_alone(sweep, states, message):
    done = sweep([states, ["RESULT"]], seeds=[1, 2])
    assert message in done.out
    assert "1 of 2 runs failed (ml, seed 1)" in done.err


def test_a_full_queue_is_waited_out(sweep, tmp_path):
    assert sweep([FULL, ["RUNNING", "RESULT"], FULL, ["RESULT"]], seeds=[1, 2]).code == 0
    assert slurm.calls(tmp_path / "slurm", "scancel") == []


def test_a_rejected_job_fails_alone_with_the_reason(sweep):
    done = sweep(["Invalid partition name specified", ["RESULT"]], seeds=[1, 2])
    assert "seed 1: FAILED: sbatch: error: Invalid partition name specified; check" in done.out
    assert "1 of 2 runs failed" in done.err


def test_a_run_that_is_preempted_while_it_trains_has_not_failed(sweep, tmp_path):
    out = tmp_path / "out"

    def node():
        wait_for(lambda: any(out.glob("submitit/1_submitted.pkl")))
        job = slurm.start(tmp_path / "slurm", 1)
        try:
            wait_for_an_epoch(out)
        finally:
            os.killpg(job.pid, signal.SIGTERM)
            job.wait()
            slurm.write_scenario(tmp_path / "slurm", [["PREEMPTED"], ["RESULT"]])

    with ThreadPoolExecutor() as pool:
        preempted = pool.submit(node)
        train = f"{TRAIN} --max-epoch 500 --no-epoch-checkpoints"
        assert sweep([["RUNNING"], ["RESULT"]], train=train).code == 0
        preempted.result()
    assert "ml, seed 1: not finished" in alphadm("report", out).out
