"""`audit`: the build's checks alone, on a corpus, a release or anyone's table."""

import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ..audio.containers import AudioError
from ..audio.decode import audio_files
from ..audit.checks import Audit, check_balance, check_rows
from ..audit.hearing import Hearing
from ..audit.leaks import sound_leak
from ..corpus.read import read_corpus, resolve
from ..corpus.sheets import respelled, with_usual_headers
from ..corpus.spelling import HEADERS
from ..files import PathLike
from ..findings import DataError, Finding, UsageError, row_finding, stop_on_errors
from ..listening.listener import Listener, passing_listener
from ..listening.locate import overlaps
from ..listening.twins import CERTAIN, SUSPECTED
from ..recipe import Recipe, corpus_recipe, overlay
from ..release.manifest import is_release, read_manifest
from ..release.shards import joined_rows, read_shard
from ..release.verify import verify_release
from ..schema import columns
from ..tables import read_table
from .inspect import inspect_corpus

BLANK = dict.fromkeys([*columns("source"), *columns("call"), "table", "prompt_file", "condition", "configuration"], "")


def run_audit(
    target: PathLike, *, against: PathLike | None = None, jobs: int | None = None, scheduler: str | None = None
) -> Audit:
    """Every finding, errors included; nothing is written or repaired.

    `against` is a folder or table of training audio, which must not overlap the target's test split.
    """
    path = Path(os.path.abspath(target))
    if not path.exists():
        raise UsageError(
            f"{target} is not a path here; give a corpus, a release (download a Hub repo first), "
            "or a table with path and split columns"
        )
    training = _training_files(Path(os.path.abspath(against))) if against else []
    with passing_listener(jobs, scheduler, path if path.is_dir() else path.parent) as listener:
        if is_release(path):
            audit = _audit_release(path, listener)
        elif path.is_dir():
            audit = inspect_corpus(read_corpus(path), listener)
        else:
            audit = _audit_table(path, listener)
        if training:
            audit.findings += _overlap(audit.rows, training, listener)
    return audit


def _audit_release(folder: Path, listener: Listener) -> Audit:
    stop_on_errors(verify_release(folder))
    manifest = read_manifest(folder)
    tables, spans = zip(*(read_shard(folder, shard) for shard in manifest.shards), strict=True)
    rows = joined_rows(tables, manifest.shards).astype(object).fillna("")
    files = [str(folder / shard.path) for shard in manifest.shards]
    places = [(file, tuple(span)) for file, own in zip(files, spans, strict=True) for span in own.tolist()]
    rows = rows.assign(**{name: "" for name in BLANK if name not in rows}, row=0, channel="")
    rows["file"], rows["span"] = zip(*places, strict=True)
    rows["review"] = rows["pair_status"].map({"kept": "keep"}).fillna("")
    return _audit_rows(rows, manifest.recipe, listener)


def _audit_table(path: Path, listener: Listener) -> Audit:
    # Someone else's protocol may share speakers or sentences on purpose, so those only warn.
    recipe = overlay(corpus_recipe(None), {"name": path.name, "split": {"group_by": ["source"]}})
    rows, findings = _path_table(path, ("path", "split"))
    rows = respelled(rows, recipe).assign(domain="digital", table=path.name, row=rows.index)
    named = rows["source_id"] if "source_id" in rows else rows["path"]
    rows = rows.assign(**{name: "" for name in BLANK if name not in rows}).assign(
        id=rows["path"], source_id=rows["path"]
    )
    rows["prompt_file"] = [resolve(str(path.parent), prompt) for prompt in rows["prompt_path"]]
    for row in rows.itertuples():
        if not row.split:
            findings.append(row_finding(row, "schema", "split is empty; fill it in"))
        if not os.path.isfile(row.file):
            findings.append(
                row_finding(row, "audio-missing", f"{row.path} is not a file; give it from the table's folder")
            )
    audit = _audit_rows(rows.assign(source=named.where(named != rows["path"], "")), recipe, listener)
    audit.findings[:0] = findings
    return audit


def _audit_rows(rows: pd.DataFrame, recipe: Recipe, listener: Listener) -> Audit:
    hearing = Hearing(rows[rows["domain"] == "digital"], recipe, listener)
    (calls,) = hearing.calls([rows[rows["domain"] == "call"]])
    audit = check_rows(hearing.sources, calls, hearing.twins(), recipe)
    # A release remembers what its inputs were; its own audio is all of one kind.
    for column in {"original_sample_rate", "original_codec"} & set(rows):
        audit.rows[column] = audit.rows["id"].map(dict(zip(rows["id"], rows[column], strict=True)))
    check_balance(audit, audit.rows["fault"] == "", rows.head(0)[["id", "condition", "label"]], recipe)
    return audit


def _path_table(path: Path, required: tuple[str, ...]) -> tuple[pd.DataFrame, list[Finding]]:
    rows, findings = read_table(path, ["path", "split", "label", *HEADERS["path"]], path.name)
    rows = with_usual_headers(rows, HEADERS, keep=["source"])
    if absent := [column for column in required if column not in rows]:
        raise DataError([Finding("schema", f"{path.name} has no {absent[0]} column; add it", table=path.name)])
    if rows.empty:
        raise DataError(
            [Finding("empty", f"{path.name} has no rows; check that it is the right file", table=path.name)]
        )
    rows = rows[[column for column in rows if column in columns("source")]]
    return rows.assign(file=[resolve(str(path.parent), cell) for cell in rows["path"]]), findings


def _training_files(path: Path) -> list[str]:
    if path.is_file():
        rows, findings = _path_table(path, ("path",))
        stop_on_errors(findings)
        return list(dict.fromkeys(rows["file"]))
    if not (files := audio_files(path)):
        raise UsageError(
            f"{path} holds no audio files; give --against a folder of audio, or a table with a path column"
        )
    return list(map(str, files))


def _overlap(rows: pd.DataFrame, files: list[str], listener: Listener) -> Iterator[Finding]:
    test = rows[(rows["domain"] == "digital") & (rows["split"] == "test") & (rows["fault"] == "")]
    if test.empty:
        raise UsageError("--against needs a test split with readable sources to compare with")
    names = test.groupby("audio_digest")["source_id"].agg(list)
    listener.keep_only(set(names.index))
    tasks = [(files[at : at + 32], listener.library) for at in range(0, len(files), 32)]
    answers = listener.workers.map(overlaps, tasks, "Comparing", lambda task: len(task[0]), "file")
    for file, found in zip(files, (found for answer in answers for found in answer), strict=True):
        if isinstance(found, AudioError):
            yield Finding(found.code, f"{file} {found}", paths=(file,))
            continue
        for place, score in found.items():
            sources, certain = names[listener.entries[place].digest], score >= CERTAIN
            message = f"{file} {'holds' if certain else 'may hold'} the test source {sources[0]} (match {score:.2f}); "
            if score >= SUSPECTED:
                yield sound_leak(score, message + "keep it out of training", tuple(sources), (file,))
