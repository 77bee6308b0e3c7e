"""The start-up hook, installed as the top-level module ``_alphadm_fairseq_startup``.

``fairseq-train`` imports fairseq before it reads ``--user-dir``, too early for a plugin to help.
So a .pth file calls :func:`watch` in every Python process of the environment. It must cost
nothing there: this module imports only ``sys`` until the process asks for fairseq.
"""

import sys

_TRIGGERS = ("fairseq", "fairseq_cli")  # fairseq_cli.hydra_train imports hydra before fairseq
_ALIAS = "_alphadm_fairseq_compat"


class _Watcher:
    """Stands first on ``sys.meta_path`` and installs the mends when fairseq is first imported."""

    fired = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in _TRIGGERS and not self.fired:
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
