"""Stand-ins for SLURM's programs, which act out a scenario in place of a cluster.

A scenario has an entry for each call of sbatch: the error that it fails with, or the job's states.
Each call of sacct moves a job to its next state, and the last one stays. Two are our own:
SAVE writes an empty checkpoint into each run's folder, and RESULT stores that the job succeeded.
"""

import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path


def write_scenario(folder, scenario):
    (folder / "new").write_text(json.dumps(scenario))
    (folder / "new").replace(folder / "scenario.json")


def install(folder, scenario, monkeypatch):
    folder.mkdir()
    write_scenario(folder, scenario)
    (folder / "calls").touch()
    for name in ("sbatch", "sacct", "scancel", "scontrol", "srun"):
        command = f'exec "{sys.executable}" -IS "{__file__}" "{folder}" {name} "$@"'
        (folder / name).write_text(f"#!/bin/sh\n{command}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def calls(folder, program):
    """The arguments of each."""
    logged = map(json.loads, (folder / "calls").read_text().splitlines())
    return [words[1:] for words in logged if words[0] == program]


def _entry(folder, job):
    return json.loads((folder / "scenario.json").read_text())[int(job) - 1]


def start(folder, job):
    """Runs a submitted script, in a process group of its own."""
    script = folder / f"{job}.sh"
    env = {**os.environ, "SLURM_JOB_ID": str(job)}
    return subprocess.Popen(["bash", script], env=env, start_new_session=True)


def sbatch(folder, script):
    job = len(calls(folder, "sbatch"))
    if isinstance(_entry(folder, job), str):
        sys.exit(f"sbatch: error: {_entry(folder, job)}")
    (folder / f"{job}.sh").write_text(Path(script).read_text())
    print(f"Submitted batch job {job}")


def sacct(folder, *words):
    print("JobID|State|NodeList")
    for job in filter(str.isdigit, words):
        states, asked = _entry(folder, job), sum(job in x for x in calls(folder, "sacct"))
        state = states[min(asked, len(states)) - 1]
        logs = Path(re.search("--output=(.*)", (folder / f"{job}.sh").read_text())[1]).parent
        if state == "SAVE":
            for run in logs.parent.glob("runs/*"):
                (run / f"checkpoint{job}.pt").touch()
        if state == "RESULT":
            (logs / f"{job}_0_result.pkl").write_bytes(pickle.dumps(("success", None)))
        print(f"{job}|{ {'SAVE': 'RUNNING', 'RESULT': 'COMPLETED'}.get(state, state) }|node")


def srun(folder, *words):
    os.execv(sys.executable, words[words.index(sys.executable) :])


if __name__ == "__main__":
    home, program, *arguments = sys.argv[1:]
    with Path(home, "calls").open("a") as log:
        print(json.dumps([program, *arguments]), file=log)
    if program in globals():
        globals()[program](Path(home), *arguments)
