"""Write the tables and plots of a sweep, finished or not."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sweep", type=Path, metavar="DIR", help="the --out of alphadm sweep")
    add("--split", choices=["valid", "test"], help="(default: test, if the sweep scores it)")
    add("--out", type=Path, metavar="FOLDER", help="where to write (default: DIR/report)")


def run(args: Namespace) -> None:
    from ..experiments import findings, report

    out = args.out or args.sweep / "report"
    print(report.write(findings.Findings(args.sweep, args.split), out))
    print(f"The figures and every run's scores are in {out / 'report.md'}")
