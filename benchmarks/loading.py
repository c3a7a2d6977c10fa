"""An epoch of 64,600-sample batches: `load` against stock datasets and Lhotse Shar, from FLAC and from WAV.

    python benchmarks/loading.py RELEASE [--clips 3600] [--formats wav] [--cpu]

The same calls are written as a FLAC and a WAV release and as Shar of both kinds. Each peer runs in a PyTorch
DataLoader with a worker a core and, unless it is bound by decoding, with none; its faster time counts.
Imports are left out, and opening the data is counted. `load` is timed twice: as the first epoch of a new process,
which includes loading its compiled FLAC decoder, and as a later one. The peers are timed only when warm.
Needs the dev extra, and torchcodec for datasets' decoder.
"""

import argparse
import gc
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", TQDM_DISABLE="1", HF_HUB_OFFLINE="1", HF_DATASETS_DISABLE_PROGRESS_BARS="1")

import datasets
import lhotse
import numpy as np
import pyarrow.parquet as pq
import torch
from lhotse.shar import SharWriter
from loky import cpu_count

import realcomm_data as rc
from realcomm_data.audio.decode import encode
from realcomm_data.files import sha256
from realcomm_data.release.manifest import MANIFEST, read_manifest
from realcomm_data.release.reader import Reader
from realcomm_data.release.shards import write_shard

LENGTH, BATCH = 64_600, 32
FIRST_EPOCH = f"""
import sys, time
from realcomm_data import load
release, shuffle, clock = sys.argv[1], sys.argv[2] == "True", getattr(time, sys.argv[3])
start = clock()
for batch in load(release, split="all", length={LENGTH}).batches({BATCH}, shuffle=shuffle):
    pass
print(clock() - start)
"""


def rewrite(release, out, clips, ending):
    """A release of about the first `clips` calls, stored as `ending`. Returns its shards' paths."""
    reader, shards = Reader(release), []
    rate = reader.manifest.sample_rate
    (out / "data").mkdir(parents=True)
    for number, shard in enumerate(reader.manifest.shards):
        if shard.domain == "call" and sum(done.rows for done in shards) < clips:
            table, path = pq.read_table(release / shard.path), out / shard.path
            lengths = [round(seconds * rate) for seconds in table["duration_s"].to_pylist()]
            audio = (encode(reader.samples(number, i, 0, n), rate, ending) for i, n in enumerate(lengths))
            names = [[f"{name}.{ending}" for name in table["id"].to_pylist()]]
            write_shard(path, table.drop_columns("audio").append_column("audio", names), audio, table.schema)
            shards.append(replace(shard, bytes=path.stat().st_size, sha256=sha256(path)))
    recipe = reader.manifest.recipe | {"audio": {"format": ending, "sample_rate": rate}}
    (out / MANIFEST).write_text(replace(reader.manifest, shards=shards, recipe=recipe).to_json())
    return [str(out / shard.path) for shard in shards]


def write_shar(release, out, ending):
    calls = rc.load(release, split="all")
    out.mkdir()
    with SharWriter(out, {"recording": ending}, shard_size=-(-len(calls) // 8)) as writer:
        for row, audio in zip(calls.metadata.itertuples(), calls.files(), strict=True):
            cut = lhotse.Recording.from_bytes(audio, row.id).to_cut()
            writer.write(cut.with_custom("label", int(row.label == "bonafide")))


def fixed(samples):
    return samples[:LENGTH] if len(samples) >= LENGTH else np.resize(samples, LENGTH)


def collate_rows(rows):
    audio = np.stack([fixed(row["audio"].get_all_samples().data[0].numpy()) for row in rows])
    return torch.from_numpy(audio), torch.tensor([row["label"] for row in rows])


class Shar(torch.utils.data.IterableDataset):
    def __init__(self, folder, shuffle):
        self.folder, self.shuffle = folder, shuffle

    def __iter__(self):
        cuts = lhotse.CutSet.from_shar(in_dir=self.folder, split_for_dataloading=True, shuffle_shards=self.shuffle)
        for cut in cuts.shuffle(buffer_size=500) if self.shuffle else cuts:
            yield fixed(cut.load_audio()[0]), cut.label


def ours(release, shuffle):
    for batch in rc.load(release, split="all", length=LENGTH).batches(BATCH, shuffle=shuffle):
        yield batch["audio"], batch["label"]


def stock(files, cache, shuffle, workers):
    rows = datasets.load_dataset("parquet", data_files=files, split="train", cache_dir=cache)
    rows = rows.select_columns(["audio", "label"])
    yield from torch.utils.data.DataLoader(rows, BATCH, shuffle, num_workers=workers, collate_fn=collate_rows)


def shar(folder, shuffle, workers):
    yield from torch.utils.data.DataLoader(Shar(folder, shuffle), BATCH, num_workers=workers)


def cpu_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def epoch(batches, clock):
    """Seconds, and a sum that shows that every reader gave the same audio."""
    start, total = clock(), 0.0
    for audio, _ in batches:
        total += np.abs(np.asarray(audio)[:, ::4999]).sum(dtype=np.float64)
    return clock() - start, total


def first_epoch(release, shuffle, clock):
    name = "process_time" if clock is cpu_seconds else "perf_counter"
    return float(subprocess.check_output([sys.executable, "-c", FIRST_EPOCH, release, str(shuffle), name]))


def compare(release, scratch, clips, ending, clock):
    folder, tars = scratch / ending, scratch / f"shar-{ending}"
    files = rewrite(release, folder, clips, ending)
    write_shar(folder, tars, ending)
    clips = sum(shard.rows for shard in read_manifest(folder).shards)
    readers = {
        "datasets": lambda shuffle, workers: stock(files, scratch / "cache", shuffle, workers),
        "Lhotse Shar": lambda shuffle, workers: shar(tars, shuffle, workers),
    }
    for batches in (ours(folder, False), *(reader(False, 0) for reader in readers.values())):
        next(batches)
        batches.close()
    for shuffle in (False, True):
        seconds, total = epoch(ours(folder, shuffle), clock)
        first = first_epoch(folder, shuffle, clock)
        line = f"{clips:6,} {ending:4} {'shuffled' if shuffle else 'in order'}"
        line += f"  load {clips / first:6,.0f} / {clips / seconds:6,.0f}"
        for name, reader in readers.items():
            theirs, their_total = epoch(reader(shuffle, cpu_count()), clock)
            if theirs < 4 or clips / theirs > 500:  # Otherwise decoding far outweighs what workers cost.
                theirs = min(theirs, epoch(reader(shuffle, 0), clock)[0])
            assert np.isclose(total, their_total), f"{name} gave other audio"
            line += f"  |  {name} {clips / theirs:5,.0f}, {theirs / first:4.1f}x / {theirs / seconds:4.1f}x"
        print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("--clips", type=int, default=3600)
    parser.add_argument("--formats", nargs="+", choices=["flac", "wav"], default=["flac", "wav"])
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a machine that is busy")
    options = parser.parse_args()
    clock = cpu_seconds if options.cpu else time.perf_counter
    warnings.simplefilter("ignore")
    for _ in zip(range(40), ours(options.release, False), strict=False):
        pass  # Far enough for numba to compile the decoder, which it does once for an installation.
    print("Clips a second, and times as fast: in a process's first epoch / in a later one")
    gc.freeze()  # Otherwise one collection over torch's and Lhotse's objects outlasts a short epoch.
    for clips in (100, options.clips):
        for ending in options.formats:
            with tempfile.TemporaryDirectory() as scratch:
                compare(options.release, Path(scratch), clips, ending, clock)
    first = f"import realcomm_data as rc; rc.load({str(options.release)!r}, split='test', length={LENGTH})[0]"
    with tempfile.TemporaryDirectory() as scratch:
        export = ["export", options.release, "--format", "lhotse", "--split", "dev", "--out", scratch]
        commands = {
            "first clip in a new process": ["-c", first],
            "realcomm export of dev, as Lhotse": ["-c", "from realcomm_data.cli import main; main()", *export],
        }
        for name, words in commands.items():
            start = clock()
            subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)
            print(f"{name}: {clock() - start:.2f} s")


if __name__ == "__main__":
    main()
