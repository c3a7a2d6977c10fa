"""A cold build, with every check on, beside the peers on the same corpus.

    python benchmarks/build.py CORPUS [REPEATS]

Each run is a new process, start-up included; the peers do not listen. The best of the repeats is shown.
"""

import csv
import shutil
import sys
import tempfile
import time
from pathlib import Path

from timing import run


def clips(corpus):
    for table in ("sources", "calls"):
        with open(corpus / f"manifests/{table}.csv", encoding="utf-8") as file:
            yield from csv.DictReader(file)


def lhotse(corpus, out):
    """Validate with the audio read, then write Shar with FLAC."""
    import lhotse as peer

    rows = list(clips(corpus))
    recordings = [peer.Recording.from_file(corpus / row["path"], f"r{n}") for n, row in enumerate(rows)]
    notes = [
        peer.SupervisionSegment(r.id, r.id, 0, r.duration, custom=row) for r, row in zip(recordings, rows, strict=True)
    ]
    cuts = peer.CutSet.from_manifests(
        peer.RecordingSet.from_recordings(recordings), peer.SupervisionSet.from_segments(notes)
    )
    peer.validate(cuts, read_data=True)
    out.mkdir()
    cuts.to_shar(out, fields={"recording": "flac"}, shard_size=250, num_jobs=2)


def audiofolder(corpus, out):
    """Load the folder, then write Parquet with the WAV bytes embedded unread, as `push_to_hub` would."""
    import datasets
    import pyarrow.parquet as pq
    from datasets.table import embed_table_storage

    files = [str(corpus / row["path"]) for row in clips(corpus)] + [str(corpus / "metadata.csv")]
    rows = datasets.load_dataset("audiofolder", data_files=files, split="train", cache_dir=str(out / "cache"))
    shards = -(-len(rows) // 1000)
    for index in range(shards):
        pq.write_table(
            embed_table_storage(rows.shard(shards, index).with_format("arrow")[:]),
            out / f"{index}.parquet",
            compression="none",
        )


def floor(corpus, out):
    """CPU milliseconds a clip for the steps that no build can avoid."""
    import hashlib

    import soundfile
    import xxhash

    from realcomm_data.audio.decode import encode

    paths, spent = [corpus / row["path"] for row in clips(corpus)][:2000], {}

    def timed(name, step, items):
        start = time.process_time()
        results = [step(item) for item in items]
        spent[name] = round(1000 * (time.process_time() - start) / len(items), 2)
        return results

    encode(soundfile.read(paths[0], dtype="int16")[0])  # loads the compiled code
    samples = timed("decode", lambda path: soundfile.read(path, dtype="int16")[0], paths)
    encoded = timed("encode FLAC", encode, samples)
    timed(
        "hash",
        lambda pair: (xxhash.xxh3_128(pair[0].read_bytes()), hashlib.sha256(pair[1])),
        list(zip(paths, encoded, strict=True)),
    )
    with open(out, "wb") as file:
        timed("write", file.write, encoded)
    print("floor, in CPU ms a clip:", spent)


def linked_copy(corpus, copy, recipe_tail=""):
    shutil.copytree(
        corpus, copy, copy_function=lambda a, b: Path(b).hardlink_to(a) if a.endswith(".wav") else shutil.copy(a, b)
    )
    with open(Path(copy, "recipe.toml"), "a") as file:
        file.write(recipe_tail)
    return copy


def main(corpus, repeats="3"):
    corpus = Path(corpus).resolve()
    with tempfile.TemporaryDirectory(dir=corpus.parent) as folder:
        scratch, out = Path(folder), Path(folder, "out")
        flac, wav = (
            linked_copy(corpus, scratch / "flac"),
            linked_copy(corpus, scratch / "wav", '[audio]\nformat = "wav"\n'),
        )
        (wav / "metadata.csv").write_text(
            "file_name,source_id\n" + "".join(f"{r['path']},{r['source_id']}\n" for r in clips(wav))
        )
        commands = {
            "realcomm, FLAC": ["realcomm", "build", flac, "--out", out, "--jobs", 2],
            "Lhotse, FLAC": [sys.executable, __file__, "lhotse", flac, out],
            "realcomm, WAV": ["realcomm", "build", wav, "--out", out, "--jobs", 2],
            "audiofolder, WAV": [sys.executable, __file__, "audiofolder", wav, out],
        }
        runs = {name: [] for name in commands}
        for _ in range(int(repeats)):
            for name, command in commands.items():
                for row in clips(corpus):  # Every run finds the inputs in the page cache.
                    (corpus / row["path"]).read_bytes()
                runs[name].append(run(*command))
                shutil.rmtree(out)
        best = [min(results) for results in runs.values()]
        for name, (seconds, megabytes) in zip(runs, best, strict=True):
            print(f"{name:18} {seconds:6.2f} s {megabytes:6.0f} MB")
        print(
            f"FLAC: {best[1][0] / best[0][0]:.2f} times Lhotse. WAV: {best[3][0] / best[2][0]:.2f} times audiofolder."
        )
        floor(flac, out)


if __name__ == "__main__":
    if peer := {"lhotse": lhotse, "audiofolder": audiofolder}.get(sys.argv[1]):
        peer(*map(Path, sys.argv[2:]))
    else:
        main(*sys.argv[1:])
