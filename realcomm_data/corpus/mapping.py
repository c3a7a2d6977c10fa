"""Turning another dataset's cells into a corpus's, by the recipe's [import] table."""

import re
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from ..findings import DataError, Finding, count, some, use_one_of
from ..recipe import Recipe
from ..schema import DOMAINS, columns, load_schema
from ..tables import column_name
from .cells import cell_problems
from .sheets import respelled
from .spelling import HEADERS, PLACEHOLDERS, fold, spellers

FIELDS = list(load_schema("import")["properties"]["import"]["properties"]["values"]["properties"])
# Another dataset's column of the same name may well mean something else.
NEVER_ASSUMED = ("start", "end", "channel", "review", "source_audio")
ALIASES = {"speaker_id": HEADERS["speaker_id"], "text": HEADERS["text"], "prompt_id": ("group_id",)}


def chosen_columns(cells: pd.DataFrame, audio_columns: list[str], mapping: Recipe, name: str) -> dict[str, str]:
    """For each of our columns, the dataset's: as mapped, or else the one of the same name."""
    theirs = {column_name(column): column for column in cells}
    constants, chosen = mapping.get("constants", {}), {}
    for field in ["audio", *FIELDS]:
        same = [theirs[alias] for alias in (field, *ALIASES.get(field, ())) if alias in theirs]
        if same and field not in (*NEVER_ASSUMED, *constants):
            chosen[field] = same[0]
    if len(audio_columns) == 1:
        chosen["audio"] = audio_columns[0]
    chosen = {field: column for field, column in (chosen | mapping.get("columns", {})).items() if column}

    problems = [
        f'columns.{field} is "{column}", which {name} does not have; {use_one_of(column, cells.columns)}'
        for field, column in chosen.items()
        if column not in cells
    ]
    problems += [f"{field} is in both columns and constants; keep one" for field in chosen if field in constants]
    for table in ("patterns", "values"):
        problems += [
            f"{table}.{f} has no column to work on; map one" for f in mapping.get(table, {}) if f not in chosen
        ]
    given = {*chosen, *constants}
    missing = [field for field in ("audio", "source_id", "label", "language") if field not in given]
    if not given & {"domain", "route", "caller"}:
        missing.append('route (or domain = "digital", if there are no calls)')
    if missing:
        problems.append(f"gives no {', '.join(missing)}; name each under [import.columns] or [import.constants]")
    findings = [Finding("import-mapping", f"recipe.toml: [import] {p}", table="recipe.toml") for p in problems]
    if findings:
        raise DataError([*findings, describe(cells, audio_columns, name)])
    return chosen


def describe(cells: pd.DataFrame, audio_columns: list[str], name: str) -> Finding:
    def samples(column: str) -> str:
        values = [f'"{value[:60]}"' for value in cells[column].unique()]
        return "(audio) " * (column in audio_columns) + some(values, 8 if len(values) <= 8 else 3)

    lines = "".join(f"\n  {column}: {samples(column)}" for column in cells)
    return Finding("import-columns", f"{name} has {count(len(cells), 'row')} with these columns:{lines}", "warning")


def mapped(cells: pd.DataFrame, chosen: dict[str, str], mapping: Recipe, recipe: Recipe) -> pd.DataFrame:
    """The rows in our columns and spelling."""
    constants = mapping.get("constants", {})
    rows = pd.DataFrame({field: constants.get(field, "") for field in FIELDS}, cells.index, dtype=object)
    for field in chosen.keys() & set(FIELDS):
        values = cells[chosen[field]]
        if field in mapping.get("patterns", {}):
            values = _extracted(values, field, mapping["patterns"][field])
        renamed = mapping.get("values", {}).get(field, {})
        rows[field] = pd.Series([renamed.get(value, value) for value in values], rows.index, object)
    for field in ("route", "caller", "receiver", "speaker_id"):
        # A dash in every row must not make one speaker of them all. NA may be someone's initials.
        blanks = {""} if field == "speaker_id" else PLACEHOLDERS
        rows.loc[rows[field].isin([value for value in rows[field].unique() if fold(value) in blanks]), field] = ""
    rows = respelled(rows, recipe)
    guessed = (rows["route"] + rows["caller"] != "").map({True: "call", False: "digital"})
    rows["domain"] = rows["domain"].map(str.casefold).where(rows["domain"] != "", guessed)
    # Protocols often fill a human row's generator with its label, and a constant is for the rows that can have it.
    only_repeats_label = rows["generator"].map(spellers(recipe)["label"]) == "bonafide"
    rows.loc[(rows["label"] == "bonafide") & (only_repeats_label | ("generator" in constants)), "generator"] = ""
    rows.loc[(rows["injection"] == "ltm") & ("mode" in constants), "mode"] = ""
    return rows


def value_faults(rows: pd.DataFrame, kind: str, recipe: Recipe, name: str) -> Iterator[Finding]:
    """Each distinct fault once, with the number of rows that have it."""
    table = rows.reindex(columns=list(columns(kind)), fill_value="").assign(path="audio").reset_index(drop=True)
    having = defaultdict(list)
    for index, problems in sorted(cell_problems(table, kind, recipe).items()):
        for problem in problems:
            having[problem].append(index)
    for index, domain in enumerate(rows["domain"]):
        if domain not in DOMAINS:
            having[f'domain is "{domain}"; {use_one_of(domain, DOMAINS)}'].append(index)
    for problem, indices in having.items():
        (split, row), field = rows.index[indices[0]], problem.split()[0]
        place = f"{name}, {split} row {row + 1}" + (f" and {len(indices) - 1:,} more" if indices[1:] else "")
        table_name = "[import.columns] or [import.constants]" if " is empty" in problem else f"[import.values.{field}]"
        table_name = "[import.patterns]" if field == "source_id" else table_name
        yield Finding("import-mapping", f"{place}: {problem}. It can be mapped under {table_name} in recipe.toml")


def _extracted(values: pd.Series, field: str, pattern: str) -> list[str]:
    def refuse(problem: str) -> DataError:
        return DataError.of("import-mapping", f"recipe.toml: [import] patterns.{field} {problem}")

    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise refuse(f"is not a regular expression ({error}); correct it") from error
    if expression.groups != 1:
        raise refuse("needs exactly one group; put ( ) around the part to take")
    matches = {value: expression.search(value) for value in values.unique() if value}
    if unmatched := [f'"{value[:100]}"' for value, match in matches.items() if not match]:
        raise refuse(f"does not match {some(unmatched, 3)}; widen it, or end it with |$ to leave such cells empty")
    found = {value: match[1] or "" for value, match in matches.items() if match}
    return [found.get(value, "") for value in values]
