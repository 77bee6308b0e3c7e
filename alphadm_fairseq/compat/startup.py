"""The start-up hook, installed as the top-level module ``_alphadm_fairseq_startup``.

``fairseq-train`` imports fairseq before it reads ``--user-dir``, too early for a plugin to help.
So a .pth file calls :func:`watch` in every Python process of the environment. It must cost
nothing there: this module imports only ``sys`` until the process imports fairseq or hydra.
"""

import sys

_PACKAGE = "alphadm_fairseq"


class _Watcher:
    """Stands first on ``sys.meta_path`` and installs the patches when they are first needed."""

    fired = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        # fairseq's hydra cannot be imported unpatched either, and may come first: in
        # fairseq-hydra-train, and in pytest, whose own finder answers for hydra ahead of this one.
        if not self.fired and (name == "fairseq" or "hydra" in sys.modules):
            self.fired = True
            _install_patches()


def _install_patches() -> None:
    """Load ``alphadm_fairseq.compat`` without running its parent, which would load the plugin."""
    import importlib.util

    # An imported package has done this itself, and an editable install's checkout may be gone.
    if _PACKAGE in sys.modules or (spec := importlib.util.find_spec(_PACKAGE)) is None:
        return
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    try:
        importlib.import_module(f"{_PACKAGE}.compat").install()
    finally:
        del sys.modules[_PACKAGE]


def watch() -> None:
    """Wait for an import of fairseq. Python may read a .pth file twice, so this is idempotent."""
    if not any(isinstance(finder, _Watcher) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Watcher())
