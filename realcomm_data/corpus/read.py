"""Reading and validating a corpus folder, without opening its audio."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..files import PathLike
from ..findings import Result, UsageError, errors, stop_on_errors
from ..recipe import Recipe, corpus_recipe
from . import faults
from .conditions import Condition
from .saved_splits import read_saved_splits
from .sheets import read_sheets


@dataclass(kw_only=True)
class Corpus(Result):
    """Cells are text, empty where absent. Each row also has `id`, `table`, `row` and its absolute `file`."""

    folder: Path
    recipe: Recipe
    sources: pd.DataFrame
    calls: pd.DataFrame
    dropped: pd.DataFrame  # the sources and calls with review = drop
    saved_splits: dict[str, str]

    def resolve(self, path: str) -> Path:
        return Path(resolve(str(self.folder), path))


def read_corpus(corpus: PathLike) -> Corpus:
    """Every fault in the tables is in `findings`. Only a faulty recipe raises DataError."""
    folder = Path(os.path.abspath(corpus))
    if not (folder / "manifests").is_dir():
        raise UsageError(f"{corpus} is not a corpus: it has no manifests folder. Start one with `realcomm init`")
    recipe = corpus_recipe(folder)
    sources, source_columns, findings = read_sheets(folder, "source", recipe)
    calls, call_columns, call_findings = read_sheets(folder, "call", recipe)
    # While a table cannot be read, its sources are not unknown, only unread.
    all_sources_read = not any(finding.row is None for finding in errors(findings))
    stop_on_errors(list(faults.recipe_columns(recipe, source_columns, call_columns, len(sources) > 0)))
    saved, saved_findings = read_saved_splits(folder, set(sources["source_id"]))
    findings += call_findings + saved_findings

    for table in (sources, calls):
        table["file"] = pd.Series([resolve(str(folder), path) for path in table["path"]], table.index, object)
    sources["id"] = sources["source_id"]
    calls = with_conditions(calls)
    prompts = {resolve(str(folder), path) for path in set(sources["prompt_path"])}
    findings += faults.unlisted_audio(folder, calls, {*sources["file"], *calls["file"], *prompts})
    left_out = sources["review"] == "drop"
    calls_left_out = (calls["review"] == "drop") | calls["source_id"].isin(
        set(sources["source_id"][left_out]) - set(sources["source_id"][~left_out])
    )
    dropped = pd.concat([sources[left_out], calls[calls_left_out]], ignore_index=True)
    sources, calls = sources[~left_out].reset_index(drop=True), calls[~calls_left_out].reset_index(drop=True)

    found = [*faults.in_table(sources, "source", recipe), *faults.in_table(calls, "call", recipe)]
    found += faults.in_calls(calls, recipe)
    if all_sources_read:
        found += faults.unknown_sources(calls, set(sources["source_id"]))
    findings += sorted(found, key=lambda finding: (finding.table, finding.row))
    findings += faults.ungrouped(sources, recipe)
    calls["route"] = calls["caller"] + "->" + calls["receiver"]
    return Corpus(
        folder=folder,
        recipe=recipe,
        sources=sources,
        calls=calls,
        dropped=dropped,
        saved_splits=saved,
        findings=findings,
    )


def resolve(folder: str, path: str) -> str:
    return os.path.normpath(os.path.join(folder, path.replace("\\", "/"))) if path else ""


def with_conditions(calls: pd.DataFrame) -> pd.DataFrame:
    calls["typed_configuration"] = calls["configuration"]
    calls["configuration"] = calls["injection"].where(calls["mode"] == "", calls["injection"] + "_" + calls["mode"])
    parts = list(zip(*(calls[column].tolist() for column in Condition._fields), strict=True))
    names = {condition: Condition(*condition).name for condition in set(parts)}
    calls["condition"] = pd.Series([names[condition] for condition in parts], calls.index, object)
    calls["id"] = calls["source_id"] + "__" + calls["condition"]
    return calls
