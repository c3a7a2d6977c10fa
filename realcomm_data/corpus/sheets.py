"""A corpus's sources or calls: several files read as one table, in the schema's columns and spelling."""

import difflib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import pandas as pd

from ..findings import DataError, Finding, some
from ..recipe import Recipe
from ..schema import CONFIGURATIONS, load_schema
from ..tables import SUFFIXES, read_table
from .spelling import HEADERS, spellers

# Understood in a calls table, though the schema has no need of them.
DERIVED = {"source": [], "call": ["configuration", "split"]}
SPREADSHEETS = (".xls", ".xlsm", ".ods", ".numbers", ".txt", ".json")


def table_files(folder: Path, kind: str, suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
    found = (folder / "manifests").glob("*")
    return sorted(p for p in found if p.name.lower().startswith(f"{kind}s") and p.suffix.lower() in suffixes)


def read_sheets(folder: Path, kind: str, recipe: Recipe) -> tuple[pd.DataFrame, set[str], list[Finding]]:
    """The rows, with their `table` and `row`; the columns that were found; and what could not be read."""
    schema = load_schema(kind)
    own = [*schema["properties"], *DERIVED[kind]]
    wanted = list(dict.fromkeys([*own, *recipe["split"]["group_by"], *recipe["release"]["columns"]]))
    parts, found, findings = [], set(), []
    for path in table_files(folder, kind, SPREADSHEETS):
        if not any(path.with_suffix(suffix).exists() for suffix in SUFFIXES):
            name = f"manifests/{path.name}"
            findings.append(Finding("table-unreadable", f"{name} is not read; save it as .csv or .xlsx", table=name))
    for path in sorted((folder / "manifests").glob(f"[!.~]*[-_ ]{kind}s*")):
        if path.suffix in SUFFIXES and not path.name.lower().startswith(("sources", "calls")):
            message = f"manifests/{path.name} is not read; to have it read, start its name with {kind}s"
            findings.append(Finding("table-unused", message, "warning", table=f"manifests/{path.name}"))
    for path in table_files(folder, kind):
        name = f"manifests/{path.name}"
        try:
            part, faults = read_table(path, [*own, *(alias for names in HEADERS.values() for alias in names)], name)
        except DataError as error:
            findings += error.findings
            continue
        part = with_usual_headers(part, own, wanted)
        required = [c for c in schema["required"] if not (c == "injection" and "configuration" in part)]
        problems = list(_header_problems(list(part), required, own, wanted)) if len(part) else []
        findings += faults + [Finding("schema", f"{name}: {problem}", table=name) for problem in problems]
        unused = [column for column in part if column not in wanted]
        if kind == "source" and unused and len(part) and "speaker_id" not in part:
            message = f"{name} has no speaker_id, and does not use {some(unused)}; if one names the speaker, rename it"
            findings.append(Finding("columns-unused", message, "warning", table=name))
        found |= set(part)
        if set(required) <= set(part):
            parts.append(part.reindex(columns=wanted, fill_value="").assign(table=name, row=part.index))
    empty = pd.DataFrame(columns=[*wanted, "table", "row"], dtype=object)
    return respelled(pd.concat(parts or [empty], ignore_index=True).astype(object), recipe), found, findings


def with_usual_headers(table: pd.DataFrame, columns: Collection[str], keep: Collection[str]) -> pd.DataFrame:
    """Each of `columns` that is absent takes over the first of its other names, unless that is one to `keep`."""
    for column, aliases in HEADERS.items():
        if column in columns and column not in table and (used := [a for a in aliases if a in table and a not in keep]):
            table = table.rename(columns={used[0]: column})
    return table


def respelled(table: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """Known spellings corrected, and a call's route and configuration filled in from their parts or the reverse."""

    def each(column: str, change: Callable[[str], str]) -> pd.Series:
        return table[column].map({cell: change(cell) for cell in table[column].unique()}).astype(object)

    def fill(column: str, values: pd.Series) -> None:
        table[column] = table[column].where(table[column] != "", values)

    for column, spell in spellers(recipe).items():
        if column in table:
            table[column] = each(column, spell)
    if "route" in table:
        fill("caller", each("route", lambda route: route.split("->")[0] if route.count("->") == 1 else ""))
        fill("receiver", each("route", lambda route: route.split("->")[1] if route.count("->") == 1 else ""))
        fill("injection", each("configuration", lambda name: name.partition("_")[0] if name in CONFIGURATIONS else ""))
        fill("mode", each("configuration", lambda name: name.partition("_")[2] if name in CONFIGURATIONS else ""))
    return table


def _header_problems(present: list[str], required: list[str], own: list[str], wanted: list[str]) -> Iterator[str]:
    strangers = [column for column in present if column not in wanted]
    for column in own:
        if column not in present:
            # A misspelt speaker_id would quietly let a speaker cross splits.
            if close := difflib.get_close_matches(column, strangers, n=1, cutoff=0.87):
                yield f'the column "{close[0]}" is nearly {column}; name it {column}, or something unlike it'
            elif column in required:
                yield f"there is no {column} column among {some(present, 12)}; add it"
