"""Wall time and the largest process's memory, for a command and all that it starts."""

import os
import subprocess
import tempfile
import time
from contextlib import suppress

import psutil


def run(*command):
    """(seconds, peak MB). Dirty pages are flushed first, so that no run pays for the one before."""
    os.sync()
    with tempfile.TemporaryFile("w+") as said:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=said)
        while True:
            try:
                status = process.wait(0.1)
                break
            except psutil.TimeoutExpired:
                with suppress(psutil.Error):
                    peak = max(peak, *(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        seconds = time.perf_counter() - start
        if status:
            said.seek(0)
            raise SystemExit(f"failed: {' '.join(map(str, command))}\n{said.read()[-2000:]}")
    return seconds, peak / 2**20
