"""Adding rows to a corpus: always as a new table, and only rows that it lacks."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..arguments import listed
from ..audio.decode import audio_files
from ..files import PathLike
from ..findings import Finding, Result, UsageError, row_finding, some, stop_on_errors
from ..randomness import digest
from ..recipe import Recipe
from ..schema import columns
from ..tables import write_csv
from .cells import cell_problems
from .faults import switch_faults
from .read import Corpus, with_conditions
from .sheets import DERIVED, respelled

TO_FILL_IN = ("speaker_id", "text", "review")


@dataclass(kw_only=True)
class Ingest(Result):
    added: pd.DataFrame
    table: str | None  # the new table, from the corpus folder
    already_listed: int


def given_files(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The named files, and the audio below the named folders."""
    files: list[Path] = []
    for name in listed(paths):
        path = Path(os.path.abspath(name))
        if not (found := audio_files(path) if path.is_dir() else [path] * path.is_file()):
            raise UsageError(f"{name} {'holds no audio files' if path.is_dir() else 'is not a file'}; check the path")
        files += found
    if garbled := [file for file in files if any("\ud800" <= letter <= "\udfff" for letter in str(file))]:
        raise UsageError(f"these names are not valid Unicode, so no table can hold them; rename them: {some(garbled)}")
    return list(dict.fromkeys(files))


def path_cell(corpus: Corpus, file: Path) -> str:
    return (file.relative_to(corpus.folder) if file.is_relative_to(corpus.folder) else file).as_posix()


def checked_rows(cells: list[dict[str, str]], kind: str, recipe: Recipe) -> pd.DataFrame:
    """Rows in the schema's spelling, with their `id`. Raises DataError if any would not validate."""
    rows = pd.DataFrame(cells, columns=[*columns(kind), *DERIVED[kind]], dtype=object).fillna("")
    rows = respelled(rows, recipe)
    having = defaultdict(list)
    for index, problems in sorted(cell_problems(rows, kind, recipe).items()):
        for problem in problems:
            having[re.sub(r"^(\w+) is empty; (fill it in)?", _option_wanted, problem)].append(rows["path"][index])
    stop_on_errors([Finding("schema", f"{some(paths, 3)}: {why}", paths=tuple(paths)) for why, paths in having.items()])
    return with_conditions(rows) if kind == "call" else rows.assign(id=rows["source_id"])


def _option_wanted(empty: re.Match[str]) -> str:
    """There is no table to fill in yet."""
    return f"no {empty[1]} is given; add --{empty[1]}{'' if empty[2] else ', and '}"


def add_rows(corpus: Corpus, kind: str, rows: pd.DataFrame, findings: list[Finding]) -> Ingest:
    present = corpus.sources if kind == "source" else corpus.calls
    file_of = dict(zip(present["id"], present["file"], strict=True))
    dropped = set(zip(corpus.dropped["id"], corpus.dropped["file"], strict=True))
    is_new = []
    for name, path in zip(rows["id"], rows["path"], strict=True):
        file = str(corpus.resolve(path))
        is_new.append(name not in file_of and (name, file) not in dropped)
        if is_new[-1]:
            file_of[name] = file
        elif file_of.get(name, file) != file:
            message = f"{path} is not added, as {name} is {file_of[name]}; to replace that, set its review to drop"
            findings.append(Finding("already-listed", message, "warning", ids=(name,), paths=(path,)))
    new = rows.loc[pd.Series(is_new, rows.index, bool)]
    if kind == "source":
        stop_on_errors(list(_contradictions(rows, present, corpus)))
    else:
        together = pd.concat([present, new.assign(table=None)], ignore_index=True)
        stop_on_errors([f for f in switch_faults(together, corpus.recipe) if f.table is None][:1])
        new = new.assign(route=new["caller"] + "->" + new["receiver"], caller="", receiver="")
    new = new[[column for column in columns(kind) if column in TO_FILL_IN or new[column].any()]]
    table = None
    if len(new):
        about = set(rows.loc[new.index, "condition" if kind == "call" else "label"])
        table = (
            f"manifests/{kind}s-{about.pop() if len(about) == 1 else 'mixed'}-{digest(new.to_numpy().tolist())[:8]}.csv"
        )
        # A table of this name with other rows is one of ours that a person has edited.
        while (corpus.folder / table).exists():
            table = table.replace(".csv", "+.csv")
        write_csv(corpus.folder / table, new)
    return Ingest(added=new.reset_index(drop=True), table=table, already_listed=len(rows) - len(new), findings=findings)


def _contradictions(rows: pd.DataFrame, sources: pd.DataFrame, corpus: Corpus) -> Iterator[Finding]:
    files = [str(corpus.resolve(path)) for path in rows["path"]]
    for row in sources.merge(rows.assign(file=files), on="file", suffixes=("", "_now")).itertuples():
        for column in ("label", "language", "generator"):
            if (was := getattr(row, column)) != (now := getattr(row, f"{column}_now")):
                yield row_finding(
                    row, "already-listed", f'{column} is "{was}", not "{now}"; to change it, edit that row'
                )
                break
