"""How right the matcher is, on test corpora with a known truth and on public speech.

python benchmarks/listening.py pairs CORPUS     doubts, offsets, swapped pairs and the cost of a pair check
python benchmarks/listening.py ingest CORPUS    cuts in long recordings
python benchmarks/listening.py real             real loudspeaker recordings, and near misses that are no leak
python benchmarks/listening.py leaks [SEED]     recall by disguise, beside Chromaprint (needs fpcalc and ffmpeg)
python benchmarks/listening.py search CORPUS    the time of the leak search
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

import realcomm_data as rc
from realcomm_data.audio.decode import read_audio
from realcomm_data.audit.hearing import Hearing
from realcomm_data.corpus.read import read_corpus
from realcomm_data.listening.listener import passing_listener

SHARED = Path(__file__).resolve().parents[2] / "shared"


def copy_tables(corpus, scratch, calls=None):
    (scratch / "manifests").mkdir(parents=True)
    shutil.copy(corpus / "recipe.toml", scratch)
    sources = pd.read_csv(corpus / "manifests/sources.csv", dtype=str)
    for name, rows in (("sources", sources), ("calls", calls)):
        if rows is not None:
            rows.assign(path=f"{corpus}/" + rows["path"]).to_csv(scratch / f"manifests/{name}.csv", index=False)
    return scratch


def pairs(scratch, corpus):
    corpus = Path(corpus).resolve()
    audit = rc.run_audit(corpus)
    heard = audit.rows[audit.rows["domain"] == "call"]
    miss = (heard["offset_s"] - heard["path"].map(json.loads((corpus / "truth.json").read_text())["offsets"])).abs()
    print("findings:", pd.Series([f"{f.severity} {f.code}" for f in audit.findings]).value_counts().to_dict())
    print(f"{len(heard)} calls; {(heard['pair_status'] == 'doubtful').mean():.2%} doubtful")
    print(f"offsets within 30 ms: {(miss <= 0.03).mean():.2%}")
    print(heard.groupby("configuration")[["match_score", "heard_share"]].agg(["min", "median"]))

    calls = pd.read_csv(corpus / "manifests/calls.csv", dtype=str)
    chosen = calls.sample(frac=0.3, random_state=0)
    swaps = chosen.groupby(["route", "injection", "mode", "denoising"], dropna=False)["path"].transform(np.roll, 1)
    swaps = swaps[swaps != chosen["path"]]
    truth = dict(zip(f"{corpus}/" + calls["path"], calls["source_id"], strict=True))
    calls.loc[swaps.index, "path"] = swaps
    found = {
        f.row - 2: f for f in rc.run_audit(copy_tables(corpus, scratch, calls)).findings if f.code == "pair-mismatch"
    }
    caught = [found[row] for row in swaps.index if row in found]
    named = sum(truth[f.paths[0]] in f.ids for f in caught)
    print(f"{len(swaps)} swapped: {len(caught) / len(swaps):.2%} caught, {named / len(swaps):.2%} named")

    read, cost = read_corpus(corpus), {}
    with passing_listener(1) as listener:
        hearing = Hearing(read.sources, read.recipe, listener)
        hearing.twins()
        for name, rows in (("without", read.calls.assign(source_id="")), ("with", read.calls)):
            start = time.process_time()
            seconds = sum(part["duration_s"].sum() for part in hearing.calls([rows]))
            cost[name] = (time.process_time() - start) / (seconds / 5)
    print(f"the pair check adds {1000 * (cost['with'] - cost['without']):.2f} ms of CPU per 5 s")


def ingest(scratch, corpus):
    corpus, cuts, seconds, spent = Path(corpus).resolve(), [], 0, 0
    for number, truth in enumerate(json.loads((corpus / "truth.json").read_text())["recordings"]):
        condition = [word for key in ("route", "injection", "mode", "denoising") for word in (f"--{key}", truth[key])]
        command = ["realcomm", "ingest", copy_tables(corpus, scratch / str(number)), corpus / truth["path"], "--json"]
        start = time.perf_counter()
        added = json.loads(subprocess.run([*command, *condition], capture_output=True).stdout)["added"]
        spent += time.perf_counter() - start
        seconds += truth["spans"][-1]["end"]
        found = {row["source_id"]: (float(row["start"]) + 0.1, float(row["end"]) - 0.1) for row in added}
        for source in {span["source_id"] for span in truth["spans"]} | set(found):
            spans = [(s["start"], s["end"]) for s in truth["spans"] if s["source_id"] == source] or [(-9, -9)]
            cuts.append(np.abs(np.subtract(spans, found[source])).max(axis=1).min() if source in found else np.nan)
    cuts = np.array(cuts)
    print(f"{len(cuts)} utterances: {(cuts <= 0.05).mean():.1%} within 50 ms, {np.isnan(cuts).sum()} not found")
    print(f"{(cuts > 1.5).sum()} wrong; {seconds / spent:.0f} times real time, start-up included")


def public_speech():
    parts = [pd.read_csv(SHARED / "data" / name / "index.csv").assign(folder=name) for name in ("human", "tts")]
    rows = pd.concat(parts, ignore_index=True)
    return rows.assign(path=f"{SHARED}/data/" + rows["folder"] + "/" + rows["file"])


def leak_findings(scratch, paths, splits):
    pd.DataFrame({"path": paths, "split": splits}).to_csv(scratch / "table.csv", index=False)
    return [f for f in rc.run_audit(scratch / "table.csv").findings if f.code.startswith("leak")]


def real(scratch):
    rows = pd.read_csv(SHARED / "data/pairs/index.csv").assign(source_id=lambda rows: "p" + rows.index.astype(str))
    (scratch / "manifests").mkdir()
    about = {"label": "bonafide", "language": "en", "split": "test"}
    rows.assign(path=f"{SHARED}/data/pairs/" + rows["source_file"], **about)[["source_id", "path", *about]].to_csv(
        scratch / "manifests/sources.csv", index=False
    )
    about = {"route": "iphone->vivo", "injection": "ota", "mode": "speakerphone", "denoising": "off"}
    rows.assign(path=f"{SHARED}/data/pairs/" + rows["file"], **about)[["source_id", "path", *about]].to_csv(
        scratch / "manifests/calls.csv", index=False
    )
    print(rc.run_audit(scratch).pairs[["source_id", "match_score", "heard_share", "offset_s", "pair_status"]])
    speech = public_speech()
    found = leak_findings(scratch, speech["path"], [f"split{n}" for n in speech.index])
    print(f"{len(speech)} different recordings, each in a split of its own:")
    print(*(f"{f.code} {f.message.partition('. Drop')[0].replace(str(SHARED), '')}" for f in found), sep="\n")


def chromaprint(path):
    raw = subprocess.run(["fpcalc", "-raw", "-plain", path], capture_output=True, text=True).stdout.strip()
    words = np.array(raw.split(",") if raw else [], np.uint32)
    return np.unpackbits(words.view(np.uint8)).reshape(-1, 32).astype(np.float32) * 2 - 1


def chromaprint_score(first, second):
    """Agreeing bits at the best offset, in standard deviations, so that short overlaps are not favoured."""
    if not (len(first) and len(second)):
        return -np.inf
    lags = np.subtract.outer(np.arange(len(first)), np.arange(len(second))).ravel() + len(second) - 1
    return (np.bincount(lags, (first @ second.T).ravel()) / np.sqrt(32 * np.bincount(lags))).max()


def leaks(scratch, seed="0"):
    sys.path.insert(0, str(SHARED / "rig"))
    import phone

    rng = np.random.default_rng(int(seed))

    def coded(*options):
        return lambda x: read_audio(phone.encode(x, [*options, "-"]))

    disguises = {
        "MP3, 32 kbit/s": coded("-b:a", "32k", "-f", "mp3"),
        "Opus, 12 kbit/s": coded("-c:a", "libopus", "-b:a", "12k", "-f", "ogg"),
        "gain and padding": lambda x: np.pad(0.1 * x, rng.integers(100, 16_000, 2)),
        "middle 60%": lambda x: x[len(x) // 5 : -len(x) // 5],
        "wired call": lambda x: phone.call(phone.jitter(x, rng), rng, "ltm", False),
        "handset call": lambda x: phone.call(x, rng, "handset", True),
        "speakerphone call": lambda x: phone.call(x, rng, "speakerphone", False),
    }
    speech = public_speech()
    speech = speech[speech["folder"] == "human"]
    chosen = speech[speech["duration_s"] > 3.5].sample(100, random_state=int(seed))["path"].tolist()
    kept = speech["path"].tolist()
    prints, results = [chromaprint(path) for path in kept], []
    for name, disguise in disguises.items():
        copies = [str(scratch / f"{number}.wav") for number in range(len(chosen))]
        for origin, copy in zip(chosen, copies, strict=True):
            samples = read_audio(Path(origin))
            soundfile.write(copy, disguise(0.7 * samples / np.abs(samples).max()), 16_000)
        true = {frozenset(pair) for pair in zip(chosen, copies, strict=True)}
        found = leak_findings(scratch, kept + copies, ["train"] * len(kept) + ["test"] * len(copies))
        counts = [
            sum(f.severity == s and (frozenset(f.ids) in true) == right for f in found)
            for right in (True, False)
            for s in ("error", "warning")
        ]
        scores = np.array([[chromaprint_score(copy, other) for other in prints] for copy in map(chromaprint, copies)])
        is_origin = np.equal.outer(chosen, kept)
        results.append((name, *counts, int((scores[is_origin] > scores[~is_origin].max()).sum())))
    print("Of 100 copies. Chromaprint gets the best threshold with no false alarm for each disguise.")
    print(
        pd.DataFrame(
            results, columns=["disguise", "errors", "warnings", "false errors", "false warnings", "chromaprint"]
        ).to_string()
    )


def search(scratch, corpus):
    read, start = read_corpus(corpus), time.perf_counter()
    with passing_listener(None) as listener:
        twins = Hearing(read.sources, read.recipe, listener).twins()
    print(f"{len(read.sources)} sources read and searched in {time.perf_counter() - start:.1f} s: {len(twins)} twins")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {job.__name__: job for job in (pairs, ingest, real, leaks, search)}[sys.argv[1]](Path(folder), *sys.argv[2:])
