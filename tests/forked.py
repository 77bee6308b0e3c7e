"""Runs an installed script in a process forked from one that has torch loaded, and nothing else.

That saves half of a short fairseq-train. The script, the start-up hook and the import of fairseq
all run as they do for a user.
"""

import multiprocessing
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["torch", "torch._dynamo"])

# As text, since a function of this package would import the tests, and so fairseq, in the child.
_CHILD = """
import atexit, os, runpy, sys
os.chdir(cwd)
os.environ.update(env)
log = os.open(log, os.O_WRONLY | os.O_APPEND)
os.dup2(log, 1), os.dup2(log, 2)
sys.argv, sys.path = words, [os.path.dirname(words[0]), *path]
try:
    runpy.run_path(words[0], run_name="__main__")
except Exception as error:
    sys.excepthook(type(error), error, error.__traceback__)
    sys.exit(1)
finally:
    atexit._run_exitfuncs()
"""


def run_forked(words, env, cwd, timeout):
    """As subprocess.run, with stderr merged into `.stdout`."""
    root = str(Path(__file__).resolve().parent.parent)
    path = [entry for entry in sys.path if entry != root or entry in env.get("PYTHONPATH", "")]
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as log:
        names = {"words": words, "env": env, "cwd": cwd or Path.cwd(), "log": log.name}
        child = _CONTEXT.Process(target=exec, args=(_CHILD, {**names, "path": path}))
        child.start()
        child.join(timeout)
        child.kill()
        return subprocess.CompletedProcess(words, child.exitcode, log.read())
