"""Make the paper's German-English data from the IWSLT'14 release."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .arguments import add_output
from .summary import print_summary, print_table


def add_arguments(parser: ArgumentParser) -> None:
    origin = parser.add_mutually_exclusive_group()
    origin.add_argument(
        "release",
        type=Path,
        nargs="?",
        metavar="ARCHIVE_OR_FOLDER",
        help="de-en.tgz, or the folder that it unpacks to (default: download it)",
    )
    origin.add_argument("--url", help="to download, in place of the release's address")
    parser.add_argument(
        "--sha256",
        metavar="HEX",
        help="the archive's checksum (default: the release's for a download, and none for a file)",
    )
    add_output(parser)


def run(args: Namespace) -> None:
    from ..corpus import iwslt14

    manifest = iwslt14.prepare_iwslt14(
        args.release,
        args.out,
        bpe=args.bpe,
        joined_dictionary=args.joined_dictionary,
        url=args.url or iwslt14.URL,
        sha256=args.sha256,
        overwrite=args.overwrite,
        workers=args.workers,
    )
    print_summary(manifest, args.out)

    rows: list[tuple[str, int | str, int | str]] = [("", "here", "paper")]
    for split, pairs in iwslt14.PAPER_PAIRS.items():
        rows.append((f"{split} pairs", manifest.splits[split].pairs, pairs))
    if not args.bpe and not args.joined_dictionary:  # The paper counts words.
        source, target = manifest.vocabulary
        rows += [
            ("en test tokens", manifest.splits["test"].tokens[1], iwslt14.PAPER_TEST_TOKENS),
            ("de vocabulary", source, iwslt14.PAPER_VOCABULARY[0]),
            ("en vocabulary", target, iwslt14.PAPER_VOCABULARY[1]),
        ]
    print()
    print_table(rows)
