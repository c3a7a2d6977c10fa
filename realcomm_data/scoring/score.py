"""`score`: run a detector over a release, and keep what is finished if the run is cut short."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..arguments import require_positive
from ..benchmark.leaks import check_fold, scoring_leaks
from ..benchmark.record import audio_digest, check_replaceable, write_recorded
from ..benchmark.scorefile import check_score_name
from ..files import PathLike, exclusive, write_file
from ..findings import DataError, Finding, Result, UsageError, count, some, stop_on_errors
from ..progress import progress
from ..randomness import digest
from ..release.clips import Clips
from ..release.loader import load
from ..release.selection import Fold
from .detectors import Detector, as_array, describe_error, open_detector

MOST_FAILURES = 50
RECHECKED_CLIPS = 4


@dataclass(kw_only=True)
class Scoring(Result):
    scores: pd.Series  # by id; higher means bona fide
    run: dict[str, Any]  # the model, its input and the trials
    resumed: int  # clips that an earlier, unfinished run had scored


def score(
    release: PathLike,
    detector: PathLike | Callable[..., Any],
    out: PathLike | None = None,
    *,
    split: str | Sequence[str] | None = None,
    config: str = "all",
    fold: Fold | None = None,
    length: int | Literal["whole"] | None = None,
    pad: Literal["repeat", "zeros"] = "repeat",
    sample_rate: int | None = None,
    bonafide_class: str | int | None = None,
    batch_size: int = 32,
    device: str | None = None,
    overwrite: bool = False,
    description: dict[str, Any] | None = None,
) -> Scoring:
    """Score every clip of a split, never augmented. A clip that fails is an error, and then no file is written.

    detector: a callable or torch module from a float32 batch (clips, samples) to one score a clip, higher for bona
        fide; or "module:function", "file.py:function", an .onnx file, a Hugging Face folder, "hf:org/model",
        or a model file from `train`.
    out: the score file. Its record goes beside it, and with it an interrupted run resumes.
    split: "test" unless given; ["dev", "test"] gives `evaluate` what it needs for thresholds and fusion.
    fold: score a fold's test rows, given as (file from `realcomm folds`, the fold's name).
    length: samples from the start of each clip, or "whole"; the detector's own `length`, or 64,600, unless given.
    bonafide_class: for a detector that returns class logits, the bona fide one's name or number.
    description: more to record about the model, such as its checkpoint.
    """
    require_positive("batch_size", batch_size)
    if fold and split:
        raise UsageError("a fold names its own test rows; leave out --split")
    if out is not None:
        check_score_name(Path(out))
    rows: dict[str, Any] = {"fold": fold, "role": "test"} if fold else {"split": split or "test"}
    load(release, config, columns=["id"], **rows)  # A wrong path or split must not wait for a large model.
    model = open_detector(detector, device)
    samples = model.length if length is None else None if length == "whole" else length
    if model.length_is_fixed and samples != model.length:
        raise UsageError(f"the model takes exactly {model.length:,} samples; leave out --length")
    rate = model.sample_rate if sample_rate is None else sample_rate
    clips = load(release, config, length=samples, pad=pad, sample_rate=rate, columns=["id", "language"], **rows)
    bonafide = model.bonafide_index(bonafide_class)
    metadata = clips.metadata
    ids = metadata["id"].tolist()
    leaks = _leaks(release, model, metadata, fold)
    stop_on_errors(leaks)
    run = {
        "model": model.description | (description or {}) | ({} if bonafide is None else {"bonafide_class": bonafide}),
        "input": {"sample_rate": rate, "length": samples, "crop": samples and "start", "pad": samples and pad},
        "higher_is": "bonafide",
        "release": clips.recipe["name"],
        "splits": metadata["split"].unique().tolist(),
        "config": config,
        "fold": fold and str(fold[1]),
        "clips": len(ids),
        "audio_digest": audio_digest(metadata),
    }
    run = json.loads(json.dumps(run, default=str))
    scorer = _Scorer(model, bonafide, clips, batch_size)
    if out is None:
        scorer.finish(lambda *_: None)
    else:
        check_replaceable(Path(out), run, overwrite)
        _score_to_file(scorer, Path(out), run, ids)
    scores = pd.Series(scorer.scores, pd.Index(ids, name="id"), name=Path(out).stem if out else None)
    return Scoring(findings=leaks + scorer.warnings, scores=scores, run=run, resumed=scorer.resumed)


def _leaks(release: PathLike, model: Detector, scored: pd.DataFrame, fold: Fold | None) -> list[Finding]:
    if fold:
        check_fold(model.description, str(fold[1]), "the model")
    if not model.trained_on:
        return []
    fold_train = load(release, "all", fold=fold, role="train", columns=["id"]).metadata if fold else None
    return list(
        scoring_leaks(model.trained_on, load(release, "all", "all", columns=["id"]).metadata, scored, fold_train)
    )


class _Scorer:
    def __init__(self, model: Detector, bonafide: int | None, clips: Clips, batch_size: int) -> None:
        self._model, self._bonafide, self._clips, self._batch_size = model, bonafide, clips, batch_size
        self.scores = np.full(len(clips), np.nan)
        self.warnings: list[Finding] = []
        self.resumed = 0

    def resume(self, saved: dict[int, float]) -> None:
        """Keep saved scores if the detector still gives them: its weights can change under the same name."""
        places = np.array(sorted(saved), int)
        probes = places[:: len(places) // RECHECKED_CLIPS + 1]
        expected = [saved[place] for place in probes]
        again = [score for batch in self._batches(probes) for score in self._score(batch, {})]
        if np.allclose(again, expected, rtol=1e-4, atol=1e-4 * np.std(list(saved.values()))):
            self.scores[places], self.resumed = [saved[place] for place in places], len(places)
        else:
            message = "the detector no longer gives the scores saved by the unfinished run, so it started again"
            self.warnings.append(Finding("detector-changed", message, "warning"))

    def finish(self, keep: Callable[[np.ndarray, np.ndarray], object]) -> None:
        waiting = np.flatnonzero(np.isnan(self.scores))
        failures: dict[str, list[str]] = {}
        with progress("Scoring", len(waiting)) as bar:
            for number, batch in enumerate(self._batches(waiting)):
                places = waiting[number * self._batch_size :][: self._batch_size]
                self.scores[places] = scores = self._score(batch, failures)
                keep(places[np.isfinite(scores)], scores[np.isfinite(scores)])
                bar.update(len(places))
                if sum(map(len, failures.values())) >= MOST_FAILURES:
                    break
        remedy = "mend the detector and run the command again"
        if faults := [
            Finding("detector-failed", f"{why} on {count(len(ids), 'clip')}: {some(ids)}; {remedy}", ids=tuple(ids))
            for why, ids in failures.items()
        ]:
            raise DataError(faults)

    def _batches(self, places: np.ndarray) -> Iterator[dict[str, Any]]:
        return iter(self._clips.take(places).batches(self._batch_size) if len(places) else ())

    def _score(self, batch: dict[str, Any], failures: dict[str, list[str]]) -> np.ndarray:
        """NaN for each clip that fails, which is noted under its reason."""
        ids, audio = batch["id"], batch["audio"]
        try:
            # A copy, so that a detector which changes its input and then fails is given clean clips again.
            given = audio.copy() if isinstance(audio, np.ndarray) else [clip.copy() for clip in audio]
            context = {"sample_rate": self._clips.sample_rate, "languages": batch["language"]}
            scores = self._one_each(as_array(self._model.run(given, context)), len(ids))
        except UsageError:
            raise
        except Exception as error:
            if len(ids) == 1:
                failures.setdefault(f"the detector raised {describe_error(error)}", []).extend(ids)
                return np.array([np.nan])
            singles = ({name: cells[i : i + 1] for name, cells in batch.items()} for i in range(len(ids)))
            scores = np.concatenate([self._score(single, failures) for single in singles])
            if not self.warnings and np.isfinite(scores).all():
                message = f"a batch raised {describe_error(error)}, so its clips went one by one; lower --batch-size"
                self.warnings.append(Finding("batch-failed", message, "warning"))
            return scores
        for place in np.flatnonzero(~np.isfinite(scores)):
            failures.setdefault("the detector gave NaN or infinity", []).append(ids[place])
        return np.where(np.isfinite(scores), scores, np.nan)

    def _one_each(self, output: np.ndarray, size: int) -> np.ndarray:
        """From class logits, the log odds of bona fide."""
        output = output.reshape(1, -1) if size == 1 and output.ndim < 2 else output
        if output.ndim not in (1, 2) or len(output) != size:
            shape = f"the detector returned the shape {output.shape} for {count(size, 'clip')}"
            raise UsageError(f"{shape}; it is given a batch, shaped (clips, samples), and must return a score for each")
        classes = output.size // size
        if classes == 1 and self._bonafide is None:
            return output.ravel()
        if self._bonafide is None or classes == 1 or self._bonafide >= classes:
            remedy = f"say which is bona fide with --bonafide-class, from 0 to {classes - 1}"
            raise UsageError(
                f"the detector returns {count(classes, 'number')} a clip; "
                f"{remedy if classes > 1 else 'leave out --bonafide-class'}"
            )
        with np.errstate(invalid="ignore"):
            return output[:, self._bonafide] - np.logaddexp.reduce(np.delete(output, self._bonafide, 1), axis=1)


def _score_to_file(scorer: _Scorer, out: Path, run: dict[str, Any], ids: list[str]) -> None:
    with _work_folder(out) as folder:
        journal = folder / f"{digest(run)}.jsonl"
        if saved := _read_journal(journal):
            scorer.resume(saved)
        done = np.flatnonzero(~np.isnan(scorer.scores))
        write_file(journal, _journal_line(done, scorer.scores[done]))
        with journal.open("a", buffering=1) as file:
            scorer.finish(lambda places, scores: file.write(_journal_line(places, scores)))
        write_recorded(out, ids, scorer.scores, run)


@contextmanager
def _work_folder(out: Path) -> Iterator[Path]:
    folder = out.with_name(f".{out.name}.scoring")
    with exclusive(folder):
        yield folder
    shutil.rmtree(folder, ignore_errors=True)


def _journal_line(places: np.ndarray, scores: np.ndarray) -> str:
    return json.dumps(list(zip(places.tolist(), scores.tolist(), strict=True))) + "\n"


def _read_journal(path: Path) -> dict[int, float]:
    saved: dict[int, float] = {}
    # The last line is torn if the run was killed while writing it.
    with suppress(FileNotFoundError, ValueError):
        for line in path.read_bytes().splitlines():
            saved.update(json.loads(line))
    return saved
