"""`python stopped.py HOW N COUNT_FILE WORDS...` runs a command, and stops it at its Nth change to the folder."""

import atexit
import errno
import os
import signal
import sys

from realcomm_data.cli import app

how, allowed, count_file, *words = sys.argv[1:]
folder, changes = os.getcwd(), 0


def watch(event, arguments):
    global changes
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if not (writes or event in ("os.rename", "os.remove", "os.mkdir")) or isinstance(arguments[0], int):
        return
    if os.path.abspath(arguments[0]).startswith(folder):
        changes += 1
        if how == "full-disk" and changes >= int(allowed) and writes:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), arguments[0])
        if how.startswith("SIG") and changes == int(allowed):
            signal.raise_signal(getattr(signal, how))


@atexit.register
def report():
    with open(count_file, "w") as file:
        file.write(str(changes))


sys.addaudithook(watch)
app(words)
