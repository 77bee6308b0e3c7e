"""The start-up hook, installed as the top-level module ``_alphadm_fairseq_startup``.

``fairseq-train`` imports fairseq before it reads ``--user-dir``, too early for a plugin to help.
So a .pth file calls :func:`watch` in every Python process of the environment. It must cost
nothing there: this module imports only ``sys`` until the process imports fairseq or hydra.
"""

import sys

_ALIAS = "_alphadm_fairseq_compat"


class _Watcher:
    """Stands first on ``sys.meta_path`` and installs the mends when they are first needed."""

    fired = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        # fairseq's hydra cannot be imported unmended either, and may come first: in
        # fairseq-hydra-train, and in pytest, whose own finder answers for hydra ahead of this one.
        if not self.fired and (name == "fairseq" or "hydra" in sys.modules):
            self.fired = True
            _install_mends()


def _install_mends() -> None:
    """Load ``alphadm_fairseq/compat`` without its parent, which would register the plugin."""
    import importlib.util
    from pathlib import Path

    package = importlib.util.find_spec("alphadm_fairseq")
    if package is None or package.origin is None:  # an editable install whose checkout is gone
        return
    source = Path(package.origin).parent / "compat" / "__init__.py"
    spec = importlib.util.spec_from_file_location(_ALIAS, source)
    assert spec is not None
    assert spec.loader is not None
    compat = sys.modules[_ALIAS] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(compat)
    compat.install()


def watch() -> None:
    """Wait for an import of fairseq. Python may read a .pth file twice, so this is idempotent."""
    if not any(isinstance(finder, _Watcher) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Watcher())
