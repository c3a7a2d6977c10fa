"""The layouts that other tools read. Each writer turns one split's rows into the files that list them."""

import csv
import gzip
import io
import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .shards import arrow_schema

Files = Mapping[str, str | bytes]
Row = dict[str, Any]

ASVSPOOF_PART = {"train": "train", "dev": "dev", "test": "eval"}
ASVSPOOF5_FOLDER = {"train": "flac_T", "dev": "flac_D", "test": "flac_E_eval"}
# Columns about the stored file, which an export may have converted, and where it was put.
NOT_METADATA = ("audio_size", "path", "sample_rate")


@dataclass(frozen=True)
class Format:
    """A row has the release's columns, with None for an empty cell, the audio's absolute `path` and `sample_rate`."""

    listing: Callable[[list[Row], str], Files]
    audio_folder: Callable[[str], str] = "{}/audio".format
    audio_format: str | None = None  # That of the release, unless the tool reads only one.


def asvspoof2019(rows: list[Row], split: str) -> Files:
    kind = "trn" if split == "train" else "trl"
    name = f"ASVspoof2019_LA_cm_protocols/ASVspoof2019.LA.cm.{ASVSPOOF_PART[split]}.{kind}.txt"
    return {name: _spaced((r["speaker_id"], r["id"], None, r["generator"], r["label"]) for r in rows)}


def asvspoof5(rows: list[Row], split: str) -> Files:
    def trial(r: Row) -> tuple[str | None, ...]:
        attack = r["generator"] or "bonafide"
        return r["speaker_id"], r["id"], None, r["condition"], None, r["source_id"], None, attack, r["label"], None

    part = ASVSPOOF_PART[split]
    protocol = "ASVspoof5.train.tsv" if split == "train" else f"ASVspoof5.{part}.track_1.tsv"
    key = "filename\tcm-label\n" + "".join(f"{r['id']}\t{r['label']}\n" for r in rows)
    return {protocol: _spaced(map(trial, rows)), f"keys/{part}.tsv": key}


def arena(rows: list[Row], split: str) -> Files:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("file_name", "label"), *((r["path"], r["label"]) for r in rows)])
    return {f"{split}.csv": text.getvalue()}


def lhotse(rows: list[Row], split: str) -> Files:
    recordings, supervisions, cuts = [], [], []
    for r in rows:
        whole = {"id": r["id"], "start": 0.0, "duration": r["duration_s"], "channel": 0}
        recording = {
            "id": r["id"],
            "sources": [{"type": "file", "channels": [0], "source": r["path"]}],
            "sampling_rate": r["sample_rate"],
            "num_samples": round(r["duration_s"] * r["sample_rate"]),
            "duration": r["duration_s"],
            "channel_ids": [0],
        }
        said = {"text": r["text"], "language": r["language"], "speaker": r["speaker_id"]}
        custom = {name: value for name, value in _metadata(r).items() if name not in (*whole, *said)}
        supervision = whole | {"recording_id": r["id"], "custom": custom} | said
        recordings.append(recording)
        supervisions.append(supervision)
        cuts.append(whole | {"supervisions": [supervision], "recording": recording, "type": "MonoCut"})
    manifests = {"recordings": recordings, "supervisions": supervisions, "cuts": cuts}
    return {
        f"{kind}_{split}.jsonl.gz": gzip.compress(_json_lines(items).encode(), compresslevel=1, mtime=0)
        for kind, items in manifests.items()
    }


def kaldi(rows: list[Row], split: str) -> Files:
    # Kaldi needs utterances to sort as their speakers do, so + must sort before all else in a speaker's name.
    speakers = [re.sub(r"[\0-+\s]", "_", r["speaker_id"] or r["source_id"]) for r in rows]
    utterances = [f"{speaker}+{r['id']}" for speaker, r in zip(speakers, rows, strict=True)]
    spoken: dict[str, list[str]] = {}
    for utterance, speaker in sorted(zip(utterances, speakers, strict=True)):
        spoken.setdefault(speaker, []).append(utterance)
    by_utterance = {
        "segments": [f"{r['id']} 0 {r['duration_s']}" for r in rows],
        "text": [" ".join((r["text"] or "").split()) for r in rows],
        "utt2spk": speakers,
        "utt2dur": [r["duration_s"] for r in rows],
        "utt2lang": [_word(r["language"]) for r in rows],
        "utt2label": [r["label"] for r in rows],
        "utt2condition": [r["condition"] or "digital" for r in rows],
    }
    tables = {name: dict(zip(utterances, values, strict=True)) for name, values in by_utterance.items()}
    tables["wav.scp"] = {r["id"]: r["path"] for r in rows}
    tables["reco2dur"] = {r["id"]: r["duration_s"] for r in rows}
    tables["spk2utt"] = {speaker: " ".join(said) for speaker, said in spoken.items()}
    return {
        f"{split}/{name}": "".join(f"{key} {table[key]}".rstrip() + "\n" for key in sorted(table))
        for name, table in tables.items()
    }


def nemo(rows: list[Row], split: str) -> Files:
    def entry(r: Row) -> Row:
        return _metadata(r) | {"audio_filepath": r["path"], "duration": r["duration_s"], "text": r["text"] or ""}

    return {f"{split}_manifest.json": _json_lines(map(entry, rows))}


def audiofolder(rows: list[Row], split: str) -> Files:
    # Parquet, because from CSV or JSON `datasets` guesses each split's types anew: 007 is 7, and splits disagree.
    types = {field.name: str(field.type) for field in arrow_schema(0)} | {"label": "string"}
    listed = [{"file_name": f"audio/{Path(r['path']).name}", **r} for r in rows]
    schema = pa.schema([(name, types.get(name, "string")) for name in listed[0] if name not in NOT_METADATA])
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(listed, schema), file)
    return {f"{split}/metadata.parquet": file.getvalue()}


FORMATS = {
    "asvspoof2019": Format(asvspoof2019, lambda split: f"ASVspoof2019_LA_{ASVSPOOF_PART[split]}/flac", "flac"),
    "asvspoof5": Format(asvspoof5, ASVSPOOF5_FOLDER.__getitem__, "flac"),
    "arena": Format(arena),
    "lhotse": Format(lhotse),
    "kaldi": Format(kaldi, audio_format="wav"),
    "nemo": Format(nemo),
    "audiofolder": Format(audiofolder),
}


def _metadata(row: Row) -> Row:
    return {name: value for name, value in row.items() if value is not None and name not in NOT_METADATA}


def _word(text: str | None) -> str:
    return "_".join((text or "-").split())


def _spaced(lines: Iterable[Iterable[str | None]]) -> str:
    return "".join(" ".join(map(_word, line)) + "\n" for line in lines)


def _json_lines(records: Iterable[Row]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)
