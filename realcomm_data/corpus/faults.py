"""The faults that a corpus's tables can have."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ..audio.decode import is_audio_name
from ..findings import Finding, count, row_finding, some, use_one_of
from ..recipe import Recipe
from ..schema import CONFIGURATIONS, columns
from .cells import cell_problems

PRIVATE = {"path", "prompt_path"}
INTERNAL = {"table", "row", "file", "split", "fault", "problem", "batch", "stored", "rivals", "speed", "searched"}


def in_table(table: pd.DataFrame, kind: str, recipe: Recipe) -> Iterator[Finding]:
    problems = cell_problems(table, kind, recipe)
    for row in table.loc[sorted(problems)].itertuples():
        yield from (row_finding(row, "schema", problem) for problem in problems[row.Index])

    absent = {file for file in set(table["file"]) if file and not os.path.isfile(file)}
    for row in table[table["file"].isin(absent)].itertuples():
        remedy = (
            "download it first" if "://" in row.path else "give its path from the corpus folder, or an absolute one"
        )
        yield row_finding(row, "audio-missing", f"{row.path} is not a file here; {remedy}")

    repeated = table[table["id"].duplicated(keep=False) & (table["source_id"] != "")]
    for name, rows in repeated.groupby("id"):
        places = some(f"{row.table} row {row.row}" for row in rows.head(5).itertuples())
        crosses = len(set(rows["split"]) - {""}) > 1
        for row in rows.itertuples():
            problem = f"{name} stands {len(rows)} times ({places}); keep one, and set review to drop for the rest"
            yield row_finding(row, "leak-source" if crosses else "duplicate-id", problem)


def in_calls(calls: pd.DataFrame, recipe: Recipe) -> Iterator[Finding]:
    joined = calls["caller"] + "->" + calls["receiver"]
    for row in calls[calls["route"].str.contains("->") & (calls["route"] != joined) & (joined != "->")].itertuples():
        problem = f'route is "{row.route}" but caller and receiver are {row.caller} and {row.receiver}; correct one'
        yield row_finding(row, "schema", problem)
    typed = calls["typed_configuration"]
    for row in calls[(typed != "") & (typed != calls["configuration"])].itertuples():
        remedy = "make injection and mode agree with it"
        if row.typed_configuration not in CONFIGURATIONS:
            remedy = use_one_of(row.typed_configuration, CONFIGURATIONS)
        yield row_finding(row, "schema", f'configuration is "{row.typed_configuration}"; {remedy}')
    start, end = (pd.to_numeric(calls[column], errors="coerce") for column in ("start", "end"))
    for row in calls[end <= start].itertuples():
        yield row_finding(row, "schema", f"end is {row.end}, not after start at {row.start}; correct them, in seconds")
    yield from switch_faults(calls, recipe)

    for column in recipe["release"]["columns"]:
        for row, cell in zip(calls.itertuples(), calls[column], strict=True):
            name = Path(row.file).name
            if cell and any(private in cell for private in (name, *re.findall(r"\d{7,}", name))):
                problem = f"{column} repeats the recording's file name, which may hold a phone number; "
                yield row_finding(row, "private", problem + "clear it, or take the column out of release.columns")


def unknown_sources(calls: pd.DataFrame, known: set[str]) -> Iterator[Finding]:
    # Spreadsheets drop leading zeros, and people drop capitals.
    alike = {name.casefold().lstrip("0"): name for name in sorted(known)}
    for row in calls[~calls["source_id"].isin(known | {""})].itertuples():
        meant = alike.get(row.source_id.casefold().lstrip("0"))
        remedy = f"did you mean {meant}?" if meant else "correct it, or add that source"
        yield row_finding(row, "unknown-source", f'source_id is "{row.source_id}", which no source has; {remedy}')


def ungrouped(sources: pd.DataFrame, recipe: Recipe) -> Iterator[Finding]:
    by = recipe["split"]["group_by"]
    if by and len(ids := sources["source_id"][(sources.reindex(columns=by, fill_value="") == "").all(axis=1)]):
        message = f"nothing keeps the speakers and sentences of {count(len(ids), 'source')} in one split, "
        message += f"as they have none of {some(by)}; fill in what you know before you split"
        yield Finding("ungrouped", message, "warning", ids=tuple(ids))


def recipe_columns(recipe: Recipe, in_sources: set[str], in_calls: set[str], any_rows: bool) -> Iterator[Finding]:
    known = {*columns("source"), *in_sources}
    asked = {"split.group_by": recipe["split"]["group_by"], "release.columns": recipe["release"]["columns"]}
    for key, names in asked.items():
        published = key == "release.columns"
        for name in names:
            if published and name in PRIVATE:
                problem = "file names never reach a release; remove it"
            elif name in INTERNAL or (name in columns("row") and (published or name not in columns("source"))):
                problem = "the toolkit has a column of that name; remove it here, or rename yours"
            elif any_rows and name not in (known | in_calls if published else known):
                problem = f"no table has that column; {use_one_of(name, sorted(known))}"
            else:
                continue
            yield Finding("recipe", f'recipe.toml: {key} names "{name}", but {problem}', table="recipe.toml")


def unlisted_audio(folder: Path, calls: pd.DataFrame, listed: set[str]) -> Iterator[Finding]:
    """Looks through each top folder that has a listed recording, and beside recordings that lie elsewhere."""
    parents = {Path(parent) for parent in {os.path.dirname(file) for file in calls["file"] if file}}
    tops = {folder / parent.relative_to(folder).parts[0] for parent in parents if folder in parent.parents}
    unlisted = set()
    for start in tops | {parent for parent in parents if folder not in parent.parents}:
        for parent, _, names in os.walk(start):
            unlisted |= {f"{parent}{os.sep}{name}" for name in names if is_audio_name(name)} - listed
            if start not in tops:
                break
    if paths := sorted(file.removeprefix(f"{folder}{os.sep}") for file in unlisted):
        message = f"no table lists {count(len(paths), 'audio file')} in the recording folders ({some(paths, 3)}); "
        yield Finding("audio-unlisted", message + "ingest or move them", "warning", paths=tuple(paths))


def switch_faults(calls: pd.DataFrame, recipe: Recipe) -> Iterator[Finding]:
    valid = calls[calls["denoising"].isin(columns("call")["denoising"]["enum"])]
    valid = valid[valid["configuration"].isin(CONFIGURATIONS) & valid["caller"].isin(recipe["devices"])]
    for (caller, configuration), rows in valid.groupby(["caller", "configuration"]):
        switched = rows["denoising"] != "not_available"
        if caller in recipe["switches"]:
            has_switch = configuration in recipe["switches"][caller]
            for row in rows[switched != has_switch].itertuples():
                problem = f'denoising is "{row.denoising}", but recipe.toml gives {caller} '
                problem += f"{'a' if has_switch else 'no'} switch in {configuration}; correct the row or [switches]"
                yield row_finding(row, "schema", problem)
        elif switched.any() and not switched.all():
            usual = switched.mean() >= 0.5
            other = next(rows[switched == usual].itertuples())
            for row in rows[switched != usual].itertuples():
                problem = f'denoising is "{row.denoising}", but "{other.denoising}" for {other.path}, '
                problem += f"and {caller} cannot have both a switch and none in {configuration}; correct one of them"
                yield row_finding(row, "switch-conflict", problem)
