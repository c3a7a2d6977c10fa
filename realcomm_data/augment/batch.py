"""Augmenting files and folders. Each output has its plan beside it, which also marks the output as ours."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import listed, require_choice
from ..audio.containers import AudioError
from ..audio.decode import Recording, audio_files, encode, live_channels, mix_down, open_recording, to_int16
from ..files import PathLike, exclusive, sha256, write_file
from ..findings import Finding, Result, UsageError, some, stop_on_errors
from ..parallel import Workers
from .pipeline import RATES, Augment, require_rate
from .plans import PIECE

MADE_BY = "realcomm augment"
LONGEST_S = 1_800
# A file and its result are each held whole, as 16-bit samples.
MOST_SAMPLES = 16_000 * LONGEST_S
MOST_COPIES = 1_000
MOST_FILES_A_TASK = 16
# Less audio than this is done before further processes have started.
WORTH_WORKERS_BYTES = 16 * 2**20
COLUMNS = ["source", "output", "plan", "scenario", "operations", "reused"]


@dataclass(kw_only=True)
class Augmented(Result):
    """`files` has a row for each output. Inputs that could not be read are in `findings`."""

    files: pd.DataFrame


@dataclass(frozen=True)
class Job:
    source: Path
    key: str
    outputs: tuple[Path, ...]  # One an epoch.


def augment_files(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    augment: Augment | None = None,
    *,
    copies: int = 1,
    format: str = "flac",
    sample_rate: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Augmented:
    """Write augmented mono copies below `out`, in the inputs' own layout and by default at their own rate.

    A file's key is its path below the inputs' common folder, and its nth copy is epoch n - 1.
    """
    require_choice("format", format, ("flac", "wav"))
    if not 1 <= copies <= MOST_COPIES:
        raise UsageError(f"copies is {copies}; use 1 to {MOST_COPIES:,}")
    if sample_rate is not None:
        require_rate(sample_rate)
    out = Path(out).resolve()
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file; name a folder for the outputs")
    work = _jobs(_sources(listed(paths), out), out, copies, format)
    function = partial(_run, augment or Augment(), sample_rate)
    audio_bytes = copies * sum(job.source.stat().st_size for job in work if job.source.exists())
    if jobs is None and audio_bytes < WORTH_WORKERS_BYTES:
        jobs = 1
    with Workers(jobs, scheduler) as workers, exclusive(out):
        stop_on_errors([finding for job in work for output in job.outputs for finding in _in_the_way(output)])
        size = max(min(MOST_FILES_A_TASK // copies, len(work) // (4 * workers.jobs)), 1)
        tasks = [work[start : start + size] for start in range(0, len(work), size)]
        answers = [answer for part in workers.map(function, tasks, "Augmenting", len, "file") for answer in part]
    rows = [answer for answer in answers if not isinstance(answer, Finding)]
    return Augmented(
        files=pd.DataFrame(rows, columns=COLUMNS, dtype=object).astype({"reused": bool}),
        findings=[answer for answer in answers if isinstance(answer, Finding)],
    )


def plan_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.json")


def _sources(paths: Iterable[PathLike], out: Path) -> dict[str, Path]:
    """Each input by its key. A file that is a link keeps the link's name."""
    files: list[Path] = []
    homes = []
    for path in map(Path, paths):
        if not path.exists():
            raise UsageError(f"{path} does not exist; name audio files, or folders of them")
        home = (path if path.is_dir() else path.parent).resolve()
        homes.append(home)
        if not path.is_dir():
            files.append(home / path.name)
        elif home == out:
            raise UsageError(f"{out} is both an input and the output; choose another folder for the outputs")
        else:
            nested = out.is_relative_to(home)
            files += [file for file in audio_files(home) if not (nested and file.is_relative_to(out))]
    if not files:
        raise UsageError(f"no audio files in {some(homes) or 'the inputs'}; name audio files, or folders of them")
    root = os.path.commonpath(homes)
    return {file.relative_to(root).as_posix(): file for file in sorted(files)}


def _jobs(sources: dict[str, Path], out: Path, copies: int, format: str) -> list[Job]:
    stems = {key: Path(key).with_suffix("").as_posix() for key in sources}
    shared = Counter(stem.casefold() for stem in stems.values())
    work = []
    for key, source in sources.items():
        name = key if shared[stems[key].casefold()] > 1 else stems[key]  # a.wav and a.mp3 keep their endings.
        tags = ["", *(f".copy{number}" for number in range(2, copies + 1))]
        work.append(Job(source, key, tuple(out / f"{name}{tag}.{format}" for tag in tags)))
    outputs = Counter(output for job in work for output in job.outputs)
    inputs = set(sources.values())
    if clashes := [output for output, times in outputs.items() if times > 1 or output in inputs]:
        raise UsageError(f"{some(clashes)} would replace an input or another output; rename it, or change --out")
    return work


def _record(output: Path) -> dict[str, Any]:
    """The plan that we wrote beside `output`, or nothing."""
    try:
        record = json.loads(plan_path(output).read_bytes())
    except (FileNotFoundError, IsADirectoryError, ValueError):
        return {}
    return record if isinstance(record, dict) and record.get("made_by") == MADE_BY else {}


def _in_the_way(output: Path) -> Iterable[Finding]:
    record = _record(output)
    ours = {plan_path(output): bool(record), output: output.is_file() and record.get("sha256") == sha256(output)}
    for path, is_ours in ours.items():
        if not is_ours and os.path.lexists(path):
            message = f"{path} is not as this command left it, and would be replaced; move it, or change --out"
            yield Finding("not-ours", message, paths=(str(path),))


def _run(augment: Augment, sample_rate: int | None, work: list[Job]) -> list[tuple[Any, ...] | Finding]:
    answers: list[tuple[Any, ...] | Finding] = []
    for job in work:
        try:
            answers += _augment_file(augment, sample_rate, job)
        except AudioError as error:
            answers.append(Finding(error.code, f"{job.source} {error}", paths=(str(job.source),)))
    return answers


def _mono(recording: Recording) -> np.ndarray:
    """Mixed down piece by piece, from channels that are chosen once, on samples from all over the file."""
    if recording.channels == 1:
        return recording.read()[:, 0]
    starts = range(0, recording.frames, PIECE)
    overview = np.concatenate([recording.read(start, start + PIECE)[:: len(starts)].copy() for start in starts])
    choice = mix_down(overview)[1]
    channels = live_channels(overview) if choice == "mix" else [int(choice)]
    mixes = (recording.read(start, start + PIECE)[:, channels].mean(axis=1, dtype=np.float32) for start in starts)
    return np.concatenate([np.rint(mix).astype(np.int16) for mix in mixes])


def _joined(pieces: Iterable[np.ndarray], length: int) -> np.ndarray:
    joined, filled = np.empty(length, np.int16), 0
    for piece in pieces:
        joined[filled : filled + len(piece)] = to_int16(piece)
        filled += len(piece)
    return joined


def _augment_file(augment: Augment, sample_rate: int | None, job: Job) -> list[tuple[Any, ...]]:
    with open_recording(job.source, sample_rate, LONGEST_S) as recording:
        if recording.frames > MOST_SAMPLES:
            limit = f"{MOST_SAMPLES / recording.rate:,.0f} s at {recording.rate:,} Hz"
            raise AudioError("too-large", f"is longer than the limit of {limit}; cut it, or lower --sample-rate")
        samples, rate = _mono(recording), recording.rate
    if not RATES[0] <= rate <= RATES[1]:
        raise AudioError("audio-unreadable", f"has a rate of {rate:,} Hz; add --sample-rate 16000")
    origin = {"made_by": MADE_BY, "source": job.key, "source_sha256": sha256(job.source), "sample_rate": rate}
    rows = []
    for epoch, output in enumerate(job.outputs):
        record: dict[str, Any] = {**origin, "seed": augment.seed, "epoch": epoch, **augment.draw(job.key, epoch)}
        # A recording from the user's folders may have changed under the same name.
        settled = output.exists() and not any("file" in step for step in record["steps"])
        if not (reused := settled and record.items() <= _record(output).items()):
            audio = encode(_joined(augment.pieces(record, samples, rate), len(samples)), rate, output.suffix[1:])
            # In this order, a run that is killed never leaves audio that its plan disowns.
            output.unlink(missing_ok=True)
            record["sha256"] = hashlib.sha256(audio).hexdigest()
            write_file(plan_path(output), json.dumps(record, indent=1) + "\n")
            write_file(output, audio)
        operations = " ".join(step.get("name", step["operation"]) for step in record["steps"])
        rows.append((str(job.source), str(output), str(plan_path(output)), record["scenario"], operations, reused))
    return rows
