"""The record beside a score file: which model, given which input, made it."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from ..files import sha256, write_file
from ..findings import UsageError
from ..randomness import digest
from .scorefile import scores_text

WRITTEN_BY = "realcomm score"


def record_path(scores: Path) -> Path:
    return scores.with_name(f"{scores.name}.json")


def audio_digest(rows: pd.DataFrame) -> str:
    return digest(sorted(zip(rows["id"].tolist(), rows["audio_digest"].tolist(), strict=True)))


def write_recorded(path: Path, ids: Sequence[str], scores: ArrayLike, run: dict[str, Any]) -> None:
    """The record goes first, so that a run which is killed never leaves scores that nothing owns."""
    text = scores_text(ids, scores, path.suffix).encode()
    record = {"written_by": WRITTEN_BY, "sha256": hashlib.sha256(text).hexdigest(), "run": run}
    write_file(record_path(path), json.dumps(record, indent=1, ensure_ascii=False) + "\n")
    write_file(path, text)


def read_record(scores: Path) -> dict[str, Any] | None:
    """The run that made this file, unless the file has been changed since."""
    record = _stored(scores)
    return record["run"] if record and scores.is_file() and record["sha256"] == sha256(scores) else None


def check_replaceable(scores: Path, run: dict[str, Any], overwrite: bool) -> None:
    """Only the same run's scores are replaced unasked, and only our own files at all."""
    ours = _stored(scores) is not None
    for path in (scores, record_path(scores)):
        if path.is_dir() or (path.exists() and not ours and (path != scores or path.stat().st_size)):
            raise UsageError(f"{path} exists and `realcomm score` did not write it; choose another --out, or remove it")
    if ours and scores.exists() and read_record(scores) != run and not overwrite:
        raise UsageError(f"{scores} holds the scores of another run; choose another --out, or add --overwrite")


def _stored(scores: Path) -> dict[str, Any] | None:
    try:
        record = json.loads(record_path(scores).read_bytes())
        return record if record["written_by"] == WRITTEN_BY and {"sha256", "run"} <= set(record) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
