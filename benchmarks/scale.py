"""The corpus commands on a small and a large corpus, and on one clip.

    python benchmarks/scale.py TENTH FULL

Each figure is a new process, start-up included.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from build import linked_copy
from timing import run

SWITCHES = "[switches]\n" + "".join(f"{name} = []\n" for name in ("mate70pro", "iphone", "samsung", "oppo", "vivo"))
CONDITION = ["--route", "iphone->vivo", "--injection", "ltm", "--denoising", "not_available"]


def long_call(corpus, calls, path, hours):
    clips = calls["path"][(calls["route"] == "iphone->vivo") & (calls["mode"] == "handset")].tolist()
    with soundfile.SoundFile(path, "w", 16_000, 1, "PCM_16") as file:
        while file.frames < hours * 3600 * 16_000:
            file.write(np.pad(soundfile.read(corpus / clips[file.frames % len(clips)], dtype="int16")[0], 8000))


def measure(original, scratch, rows=None):
    corpus, out, times = linked_copy(original, scratch / "corpus"), scratch / "release", {}
    table, calls = corpus / "manifests/calls.csv", pd.read_csv(corpus / "manifests/calls.csv", dtype=str)
    if rows:
        calls = calls.tail(rows)
        sources = pd.read_csv(corpus / "manifests/sources.csv", dtype=str)
        sources[sources["source_id"].isin(calls["source_id"])].to_csv(corpus / "manifests/sources.csv", index=False)
        calls.to_csv(table, index=False)
    for path in calls["path"]:  # into the page cache
        (corpus / path).read_bytes()
    for name in ("validate", "split", "audit"):
        times[name] = run("realcomm", name, corpus)
    times["build, cold"] = run("realcomm", "build", corpus, "--out", out)
    times["build, unchanged"] = run("realcomm", "build", corpus, "--out", out)
    times["audit a release"] = run("realcomm", "audit", out)
    if not rows:
        folders = calls["path"].str.rpartition("/")[0]
        calls[folders != folders.iloc[-1]].to_csv(table, index=False)
        run("realcomm", "build", corpus, "--out", out)
        calls.to_csv(table, index=False)
        times["build, one more condition"] = run("realcomm", "build", corpus, "--out", out)
        table.unlink()
        with open(corpus / "recipe.toml", "a") as recipe:
            recipe.write(SWITCHES)
        times["plan"] = run("realcomm", "plan", corpus)
        long_call(corpus, calls, scratch / "call.wav", 3)
        times["ingest three hours"] = run("realcomm", "ingest", corpus, scratch / "call.wav", *CONDITION)
    shutil.rmtree(scratch)
    return {name: f"{seconds:.1f} s, {megabytes:.0f} MB" for name, (seconds, megabytes) in times.items()}


if __name__ == "__main__":
    tenth, full = (Path(name).resolve() for name in sys.argv[1:])
    print(f"--help: {min(run('realcomm', '--help')[0] for _ in range(5)):.2f} s")
    with tempfile.TemporaryDirectory(dir=full.parent) as folder:
        sizes = {"one call": (tenth, 1), "tenth": (tenth, None), "full": (full, None)}
        results = {name: measure(corpus, Path(folder, name), rows) for name, (corpus, rows) in sizes.items()}
    print(pd.DataFrame(results).to_string(na_rep=""))
