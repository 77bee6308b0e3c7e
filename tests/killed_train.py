"""fairseq-train, but it sends itself SIGKILL at the moment that $KILL names.

`update N` is after N updates. `rename NAME` is as a file is about to become NAME.
"""

import os
import signal
import sys

from fairseq.trainer import Trainer
from fairseq_cli.train import cli_main

kind, _, moment = os.environ.get("KILL", "").partition(" ")
train_step = Trainer.train_step


def die_if(happening, value):
    if (happening, str(value)) == (kind, moment):
        os.kill(os.getpid(), signal.SIGKILL)


def watched_step(trainer, *args, **kwargs):
    die_if("update", trainer.get_num_updates())
    return train_step(trainer, *args, **kwargs)


def watch_files(event, args):
    if event == "os.rename":
        die_if("rename", os.fspath(args[1]).rpartition(os.sep)[2])


if __name__ == "__main__":
    Trainer.train_step = watched_step
    sys.addaudithook(watch_files)
    cli_main()
