"""Write a folder that translates raw text by itself, and that fairseq loads without the plugin."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="CHECKPOINT", help="from fairseq-train")
    add("out", type=Path, metavar="OUT", help="a folder; or a file NAME.pt, for the weights alone")
    add("--data", type=Path, metavar="DIR", help="default: the folder that it was trained on")
    add("--overwrite", action="store_true", help="replace OUT if it exists")


def run(args: Namespace) -> None:
    from ..checkpoints.export import export
    from ..inference.export import export_folder

    if args.out.suffix in (".pt", ".pth", ".bin", ".ckpt") and not args.data:
        export(args.checkpoint, args.out, args.overwrite)
    else:
        export_folder(args.checkpoint, args.data, args.out, args.overwrite)
    paths = args.out.iterdir() if args.out.is_dir() else [args.out]
    print(f"wrote {args.out}: {sum(path.stat().st_size for path in paths) / 1e6:.2f} MB")
