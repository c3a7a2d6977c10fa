"""An analysis as a folder: tables, figures, and report.html with the clips that it plays."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..analysis.analyze import TABLES, Analysis
from ..analysis.defaults import LISTENING_CLIPS
from ..analysis.detection import CAVEAT
from ..analysis.meters import Loss
from ..analysis.shift import STABLE_BELOW
from ..files import PathLike, exclusive, replacing, write_file
from ..findings import UsageError, some
from ..tables import csv_text
from .analysis_figures import analysis_figures, in_setup_order
from .analysis_listening import listening
from .figures import CONFIGURATION_NAMES, figure_bytes
from .page import data_url, render

RECORD, PAGE, FEATURE_LIST = "analysis.json", "report.html", "training_features.txt"
FIXED_NAMES = (PAGE, FEATURE_LIST, *(f"{table}.csv" for table in TABLES))
ROWS_AT_ONCE, DECIMALS = 2_000, 8
MEDIA = re.compile(r"figures/\w+\.svg|clips/[0-9a-f]{32}\.(flac|wav)")


def write_analysis(result: Analysis, out: PathLike, clips: int = LISTENING_CLIPS) -> Path:
    """Write the folder, in place of an earlier analysis there, and return the page. It plays at most `clips` clips."""
    out = Path(out).expanduser()
    examples, audio = listening(result, clips)
    figures = {name: figure_bytes(figure) for name, figure in analysis_figures(result).items()}
    tables = {f"{name}.csv": table for name, table in result.tables.items()}
    contents: dict[str, str | bytes] = {f"figures/{name}.svg": svg for name, svg in figures.items()}
    if result.training_features is not None:
        drawn = f", at most {result.sample} sources" if result.sample else ""
        about = f"# |Cohen's d| under {STABLE_BELOW} in the train and dev splits{drawn}; {result.models['shift']}"
        contents[FEATURE_LIST] = "\n".join([about, *result.training_features, ""])
    contents[PAGE] = _page(result, figures, examples)
    names = [*tables, *contents, *audio]
    if strays := [name for name in audio if not MEDIA.fullmatch(name)]:
        raise UsageError(f"the release has a damaged audio_digest ({some(strays, 1)}); run `realcomm audit` on it")

    check_analysis_folder(out, names)
    with exclusive(out):
        earlier = _recorded_files(out)
        # Listed before they are written, so that after a kill they are still known as ours.
        _write_record(result, out, sorted({*earlier, *names}), complete=False)
        for name, table in tables.items():
            _write_table(out / name, table)
        for name, file in zip(audio, result.clips.take(list(audio.values())).files() if audio else (), strict=True):
            write_file(out / name, file)
        for name, content in contents.items():
            write_file(out / name, content)
        for name in earlier.difference(names):
            (out / name).unlink(missing_ok=True)
        _write_record(result, out, names, complete=True)
    return out / PAGE


def check_analysis_folder(out: Path, names: Sequence[str] = FIXED_NAMES) -> None:
    """Refuse to replace what an earlier analysis did not write. Call it before long work, too."""
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file; name a folder")
    ours = _recorded_files(out)
    foreign = [name for name in names if name not in ours and (out / name).exists()]
    if foreign or (not ours and (out / RECORD).exists()):
        held = some(foreign or [RECORD])
        raise UsageError(f"{out} holds {held}, which `realcomm analyze` did not write; choose another folder")


def overview(result: Analysis) -> pd.DataFrame:
    """The main measures by configuration and denoising, ready to be read."""
    summary = in_setup_order(result.summary)
    digital = result.recordings[result.recordings["domain"] == "digital"]
    table = {"setup": ["digital sources", *summary.index], "recordings": [len(digital), *summary["n"]]}
    for loss in result.losses:
        table[loss.column] = _written([digital[loss.column].mean(), *summary[loss.column]], loss)
    return pd.DataFrame(table)


def _written(values: Iterable[float], loss: Loss, sign: str = "") -> list[str | None]:
    form = sign + {"asr": "z.1%", "spectrum": "z.1f"}.get(loss.metric, "z.2f")
    return [None if pd.isna(value) else format(value, form) for value in values]


def _page(result: Analysis, figures: dict[str, bytes], examples: dict[str, Any]) -> str:
    titles = {loss.column: loss.title for loss in result.losses}
    conditions = in_setup_order(result.conditions).reset_index(names="setup")
    changes = {loss.title: _written(conditions[f"{loss.column}_change"], loss, "+") for loss in result.losses}
    return render(
        "analysis.html",
        result=result,
        recipe=result.clips.recipe,
        counts=result.recordings["domain"].value_counts().to_dict(),
        figures={name: data_url(svg, "image/svg+xml") for name, svg in figures.items()},
        overview=overview(result).rename(columns=titles),
        changes=conditions[["setup", "route", "n"]].assign(**changes),
        models=pd.DataFrame(result.models.items(), columns=["metric", "model"]),
        listening=examples,
        configurations=CONFIGURATION_NAMES,
        caveat=CAVEAT,
        stable_below=STABLE_BELOW,
    )


def _write_table(path: Path, table: pd.DataFrame) -> None:
    """In parts, because the recordings of a full-size release would take over 100 MB as one text."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        for start in range(0, len(table), ROWS_AT_ONCE):
            text = csv_text(table.iloc[start : start + ROWS_AT_ONCE].round(DECIMALS))
            file.write(text.partition("\n")[2] if start else text)


def _recorded_files(out: Path) -> set[str]:
    try:
        names = json.loads((out / RECORD).read_bytes())["realcomm_analysis_files"]
        return {name for name in names if name in FIXED_NAMES or MEDIA.fullmatch(name)}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return set()


def _write_record(result: Analysis, out: Path, names: list[str], complete: bool) -> None:
    recipe = result.clips.recipe
    record = {
        "complete": complete,
        "release": recipe["name"],
        "simulated": recipe["simulated"],
        **{key: getattr(result, key) for key in ("split", "sample", "seed", "models")},
        "realcomm_analysis_files": names,
    }
    write_file(out / RECORD, json.dumps(record, indent=1) + "\n")
