"""Installs the start-up hook beside the package. All other settings are in pyproject.toml."""

from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

HOOK = "_alphadm_fairseq_startup"


class BuildWithStartupHook(build_py):
    """Adds compat/startup.py as a top-level module, and the .pth file that makes Python run it."""

    def run(self) -> None:
        super().run()
        # An editable wheel ignores the build folder and is assembled in the install folder.
        installer = self.get_finalized_command("install")
        root = Path(installer.install_lib if self.editable_mode else self.build_lib)
        root.mkdir(parents=True, exist_ok=True)
        self.copy_file("alphadm_fairseq/compat/startup.py", str(root / f"{HOOK}.py"))
        (root / "alphadm_fairseq.pth").write_text(f"import {HOOK}; {HOOK}.watch()\n")


setup(cmdclass={"build_py": BuildWithStartupHook})
