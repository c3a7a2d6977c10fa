"""`plan`: which calls are still to be made, and the playlists to play in them."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from ..audio.containers import AudioError
from ..audio.decode import read_audio, to_int16
from ..files import PathLike, replacing, write_file
from ..findings import DataError, Finding, Result, row_finding, some, stop_on_errors
from ..progress import progress
from ..randomness import digest
from ..schema import SPLITS
from ..tables import csv_text
from .conditions import ring_conditions
from .read import Corpus, read_corpus

OURS = re.compile(r"(checklist|playlist-(?:train|dev|test))-([0-9a-f]{8})\.(csv|wav)")
COLUMNS = ["split", "route", "injection", "mode", "denoising", "missing", "minutes", "playlist"]


@dataclass(kw_only=True)
class Plan(Result):
    checklist: pd.DataFrame  # a row for each split and condition that lacks calls
    path: Path
    complete: int


def plan_calls(corpus: PathLike, out: PathLike | None = None) -> Plan:
    """Write the checklist, and a playlist WAV with its cue sheet for each set of sources still to record."""
    read = read_corpus(corpus)
    stop_on_errors([*read.findings, *_unplannable(read)])
    folder = Path(out) if out else read.folder / "plan"
    sources, have = playlist_sources(read), set(read.calls["id"])
    playlists: dict[tuple[str, ...], tuple[str, float]] = {}
    todo, complete = [], 0
    for split in SPLITS:
        own = sources[(sources["split"] == split) & sources["planned"]]
        for condition in ring_conditions(read.recipe["rings"][split], read.recipe["switches"]) if len(own) else ():
            missing = own[[f"{name}__{condition.name}" not in have for name in own["source_id"]]]
            if missing.empty:
                complete += 1
                continue
            if (names := tuple(missing["source_id"])) not in playlists:
                playlists[names] = _write_playlist(folder, split, missing, read)
            playlist, minutes = playlists[names]
            todo.append(
                {"split": split, **condition.cells, "missing": len(names), "minutes": minutes, "playlist": playlist}
            )
    checklist = pd.DataFrame(todo, columns=COLUMNS)
    text = csv_text(checklist.assign(done=""))
    path = folder / f"checklist-{digest(text)[:8]}.csv"
    if not path.exists():
        write_file(path, text)
    _remove_outdated(folder, {path.stem, *(Path(name).stem for name, _ in playlists.values())})
    return Plan(checklist=checklist, path=path, complete=complete, findings=read.findings)


def playlist_sources(corpus: Corpus) -> pd.DataFrame:
    """The sources, shuffled, with their `split` so far, and `planned` for those that are to be recorded.

    Labels and languages take turns, and generators stay in proportion. What has been recorded stays planned.
    """
    sources, seed = corpus.sources, corpus.recipe["split"]["seed"]
    sources = sources.assign(
        split=[row.split or corpus.saved_splits.get(row.source_id, "") for row in sources.itertuples()],
        new=~sources["source_id"].isin(corpus.calls["source_id"]),
        luck=[digest(seed, name, "plan") for name in sources["source_id"]],
    ).sort_values(["new", "luck"])
    cell = ["split", "label", "language"]
    strata = sources.groupby([*cell, "generator"])["luck"]
    sources = sources.assign(depth=(strata.cumcount() + 0.5) / strata.transform("size")).sort_values(
        ["new", "depth", "luck"]
    )
    sources = sources.assign(turn=sources.groupby(cell).cumcount()).sort_values(["new", "turn", "language"])
    turn = sources.groupby(["split", "label"]).cumcount()
    planned = ~sources["new"]
    for split, turns in turn.groupby(sources["split"]):
        if wanted := math.ceil(corpus.recipe["plan"]["recorded"].get(split, 0) * len(turns) - 1e-9):
            planned[turns.index] |= turns <= np.sort(turns)[wanted - 1]
    order = [digest(seed, name, "order") for name in sources["source_id"]]
    return sources.assign(planned=planned, order=order).sort_values("order")


def is_playlist(file: Path) -> bool:
    """A recording may be named after its playlist, but has no cue sheet beside it."""
    return bool(OURS.fullmatch(file.name)) and file.with_suffix(".csv").is_file()


def _unplannable(corpus: Corpus) -> list[Finding]:
    findings, recipe, sources = [], corpus.recipe, corpus.sources
    if sources.empty or (~sources["source_id"].isin(list(corpus.saved_splits)) & (sources["split"] == "")).any():
        findings.append(Finding("unsplit", "not every source has a split; add the sources and run `realcomm split`"))
    callers = list(dict.fromkeys(device for ring in recipe["rings"].values() for device in ring))
    if not callers:
        message = 'recipe.toml has no rings for its devices; add [rings] with train = ["a", "b", "c"] and test = [...]'
        findings.append(Finding("recipe", message, table="recipe.toml"))
    if unknown := [device for device in callers if device not in recipe["switches"]]:
        lines = "".join(f'\n  {device} = ["ota_handset", "ota_speakerphone", "ltm"]' for device in unknown)
        message = (
            f"recipe.toml does not say where these phones have a denoising switch: {some(unknown, 20)}. Look at each "
        )
        message += f"phone during a call, and keep the configurations that have one ([] for none):\n  [switches]{lines}"
        findings.append(Finding("recipe", message, table="recipe.toml"))
    return findings


def _write_playlist(folder: Path, split: str, sources: pd.DataFrame, corpus: Corpus) -> tuple[str, float]:
    rate = corpus.recipe["audio"]["sample_rate"]
    gap, cues = np.zeros(round(corpus.recipe["plan"]["gap_s"] * rate), np.int16), []
    name = f"playlist-{split}-{digest(sources['source_id'].tolist())[:8]}"
    with (
        replacing(folder / f"{name}.wav") as path,
        soundfile.SoundFile(path, "w", rate, 1, "PCM_16", format="wav") as wav,
    ):
        wav.write(gap)
        for source in progress(f"Writing the {split} playlist", len(sources), items=sources.itertuples()):
            try:
                samples = read_audio(Path(source.file), rate)
            except AudioError as error:
                raise DataError([row_finding(source, error.code, f"{source.path} {error}")]) from error
            cues.append((source.source_id, round(wav.frames / rate, 3), round((wav.frames + len(samples)) / rate, 3)))
            wav.write(np.concatenate([to_int16(samples), gap]))
        minutes = round(wav.frames / rate / 60, 1)
    write_file(folder / f"{name}.csv", csv_text(pd.DataFrame(cues, columns=["source_id", "start", "end"])))
    return f"{name}.wav", minutes


def _remove_outdated(folder: Path, current: set[str]) -> None:
    """A checklist that someone has ticked no longer fits the digest in its name, and stays."""
    for path in folder.iterdir():
        if (match := OURS.fullmatch(path.name)) and path.stem not in current:
            ticked = match[1] == "checklist" and digest(path.read_bytes().decode(errors="replace"))[:8] != match[2]
            if not ticked:
                path.unlink()
