"""Train, decode and score every system and seed of a config. Run it again to resume."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..common.errors import UserError
from ..common.lock import exclusive
from ..corpus.output import refuse_path_separator
from .arguments import positive


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("config", type=Path, metavar="CONFIG", help="a TOML file; see docs/sweeps.md")
    add("--out", type=Path, required=True, metavar="DIR", help="for the runs and their results")
    add("--data", type=Path, metavar="DIR", help="the prepared folder, in place of the config's")
    add("--dry-run", action="store_true", help="print the commands that are left, and run none")
    add(
        "--jobs",
        type=positive,
        metavar="N",
        help="runs at a time (default: one a GPU, or else one a core; on a cluster, all)",
    )
    add(
        "--cluster",
        choices=["slurm", "local"],
        help="submit each run through submitit, with the config's [submitit] table",
    )


def run(args: Namespace) -> None:
    from ..experiments import cluster, config, launchers, planning, sweep

    refuse_path_separator(args.out)
    settings = config.load(args.config, args.data)
    plan, jobs = planning.plan(settings, args.out)
    left = [job for job in jobs if job.undecoded()]
    launcher: launchers.Launcher = launchers.Local(args.jobs, len(left))
    if args.cluster:
        launcher = cluster.Cluster(args.cluster, settings, args.out, args.jobs or len(left))
    print(f"# {len(jobs)} runs, of which {len(jobs) - len(left)} are done", flush=True)
    if args.dry_run:
        for job in left:
            commands = [] if job.is_trained() else [job.train_command]
            commands += [job.decode_command(*decoding) for decoding in job.undecoded()]
            print(f"\n# {job.label}", *map(shlex.join, commands), sep="\n")
        return
    args.out.mkdir(parents=True, exist_ok=True)
    with exclusive(args.out):
        plan.save(args.out)
        failed = sweep.run(left, launcher)
    print(f"For tables and plots: alphadm report {shlex.quote(str(args.out))}")
    if failed:
        names = "; ".join(job.label for job in failed)
        raise UserError(f"{len(failed)} of {len(jobs)} runs failed ({names}); run again to retry")
