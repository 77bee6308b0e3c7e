"""The import directions of docs/architecture.md."""

import ast
import sys
from importlib.util import resolve_name

import pytest

from .commands import ROOT, run

PACKAGE = "alphadm_fairseq"
FOLDERS = sorted(path.parent for path in ROOT.glob(f"{PACKAGE}/*/__init__.py"))
BASE = {"common", "text", "objective", "kernels", "compat", "checkpoints", "forward"}
FRAMEWORKS = {"torch", "fairseq"}
MAY_IMPORT = {
    "common": set(),
    "text": {"common"},
    "objective": {"common", "torch"},
    "kernels": {"objective", "torch"},
    "compat": {"common", *FRAMEWORKS},
    "checkpoints": {"common", "compat", *FRAMEWORKS},
    "forward": {"common", "objective", "kernels", "compat", *FRAMEWORKS},
    "plugin": BASE | FRAMEWORKS,
    "corpus": {"common", "text", *FRAMEWORKS},
    "inference": {"common", "text", "checkpoints", "plugin", *FRAMEWORKS},
    "experiments": {"common", "text", "checkpoints", "plugin", *FRAMEWORKS},
    "cli": {"common", "text", "checkpoints", "corpus", "inference", "experiments"},
}


def imported_by(path):
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda x: x.name)
def test_a_folder_imports_only_what_it_may(folder):
    for path in folder.rglob("*.py"):
        used = {name.removeprefix(f"{PACKAGE}.").split(".")[0] for name in imported_by(path)}
        assert used & {*MAY_IMPORT, *FRAMEWORKS} <= {folder.name, *MAY_IMPORT[folder.name]}, path


def test_scoring_loads_neither_torch_nor_fairseq():
    code = f"""
import sys
from {PACKAGE}.cli import main
assert main(["score", "LICENSE", "LICENSE"]) == 0
assert not {FRAMEWORKS} & sys.modules.keys()
"""
    assert "= 100.00" in run(sys.executable, "-c", code, cwd=ROOT).stdout
