"""`ingest_dataset`: any Hugging Face dataset as a corpus. It only ever adds files."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..files import PathLike, exclusive, quick_digest, write_file
from ..findings import DataError, Finding, Result, UsageError, count, errors, some, stop_on_errors
from ..progress import progress
from ..randomness import digest
from ..recipe import Recipe, check_recipe, corpus_recipe, overlay
from ..schema import columns
from ..tables import csv_text
from .foreign import SPLIT, Foreign, open_foreign
from .mapping import chosen_columns, describe, mapped, value_faults
from .sheets import read_sheets

KEYS = {"source": ["source_id"], "call": ["source_id", "caller", "receiver", "injection", "mode", "denoising"]}
# Sources that share a prompt stay together, so a release's groups live on as prompts.
OWN_MAPPING = {
    "columns": {"prompt_id": "group_id", "review": "pair_status"},
    "values": {"review": {"kept": "keep", "matched": "", "doubtful": ""}},
}


@dataclass(kw_only=True)
class Import(Result):
    """The rows that were added, and the tables that hold them."""

    sources: pd.DataFrame
    calls: pd.DataFrame
    tables: list[str]
    summary: str


def ingest_dataset(
    corpus: PathLike, dataset: PathLike, *, config: str | None = None, revision: str | None = None
) -> Import:
    """Copy a dataset's audio into `corpus`, which need not exist, and list it in new tables.

    `dataset` is a local folder or file, or a Hub repo id. The recipe's [import] table maps its columns and values;
    one of our own releases needs none. Rows that the corpus already has are skipped, and on any fault nothing is added.
    """
    folder, name = Path(corpus).expanduser().absolute(), str(dataset)
    if folder.is_file():
        raise UsageError(f"{folder} is a file; name a corpus folder, which may be new")
    at_start, recipe = _written_files(folder), corpus_recipe(folder)
    check_recipe(recipe, "import", "recipe.toml")
    with open_foreign(name, config, revision) as foreign:
        files: dict[str, str] = {}
        mapping = recipe.get("import", {})
        if foreign.recipe:
            mapping, carried = OWN_MAPPING, _carried_recipe(foreign.recipe, recipe, name)
            if folder / "recipe.toml" in at_start:
                stop_on_errors(list(_recipe_gaps(recipe, carried, name)))
            else:
                recipe, files["recipe.toml"] = carried, _toml(carried)
        tables, findings = _tables(foreign, mapping, recipe)
        known = {kind: _listed(folder, kind, recipe) for kind in KEYS}
        new = {kind: _new_rows(tables[kind], known[kind], kind, name) for kind in KEYS}
        findings += _source_faults(tables["call"], pd.concat([known["source"], new["source"]]), name)
        stop_on_errors(findings)

        for table in tables.values():
            for (split, row), column, path in progress("Copying", len(table), items=_clips(table)):
                if not (folder / path).exists():
                    write_file(folder / path, foreign.audio(column, split, row)[0])
    for kind, table in new.items():
        names = [*columns(kind), *recipe["release"]["columns"], SPLIT]
        filled = [c for c in dict.fromkeys(names) if c in table and (table[c] != "").any()]
        new[kind] = table[filled].reset_index(drop=True)
        if len(table):
            text = csv_text(new[kind])
            files[f"manifests/{kind}s-imported-{digest(text)[:8]}.csv"] = text
    with exclusive(folder / "imported"):
        if _written_files(folder) != at_start:
            raise DataError.of("busy", f"{folder} got other tables or a recipe meanwhile; run the command again")
        for path, text in files.items():
            write_file(folder / path, text)
    skipped = sum(len(tables[kind]) - len(new[kind]) for kind in KEYS)
    summary = f"Imported {count(len(new['source']), 'source')} and {count(len(new['call']), 'call')} from {name}"
    return Import(
        findings=findings,
        sources=new["source"],
        calls=new["call"],
        tables=[path for path in files if path.endswith(".csv")],
        summary=summary + (f"; the corpus already had {skipped:,} of its rows" if skipped else ""),
    )


def _written_files(folder: Path) -> set[Path]:
    return {
        path for pattern in ("recipe.toml", "manifests/sources*", "manifests/calls*") for path in folder.glob(pattern)
    }


def _tables(foreign: Foreign, mapping: Recipe, recipe: Recipe) -> tuple[dict[str, pd.DataFrame], list[Finding]]:
    """Sources and calls, each row with the `column` that holds its audio and the `path` that this will have."""
    cells = foreign.cells()
    chosen = chosen_columns(cells, foreign.audio_columns, mapping, foreign.name)
    rows = mapped(cells, chosen, mapping, recipe).assign(column=chosen["audio"])
    wanted = [*recipe["release"]["columns"], *recipe["split"]["group_by"]]
    extra = [column for column in dict.fromkeys(wanted) if column in cells and column not in [*rows, "prompt_path"]]
    rows[extra] = cells[extra]
    calls, sources = rows[rows["domain"] == "call"], rows[rows["domain"] != "call"]
    if "source_audio" in chosen:
        sources = pd.concat([sources, calls.assign(column=chosen["source_audio"], review="")])
    tables = {"source": sources, "call": calls}
    faults = [fault for kind, table in tables.items() for fault in value_faults(table, kind, recipe, foreign.name)]
    if errors(faults):
        raise DataError([*dict.fromkeys(faults), describe(cells, foreign.audio_columns, foreign.name)])

    for kind, table in tables.items():
        paths = []
        for (split, row), column in progress("Reading", len(table), items=table["column"].items()):
            audio, ending = foreign.audio(column, split, row)
            # Named by content: the dataset's file names may hold phone numbers.
            name = quick_digest(audio)
            paths.append(f"imported/{name[:2]}/{name}{ending}")
        table = table.assign(path=pd.Series(paths, table.index, object))
        tables[kind] = table.drop_duplicates([*KEYS[kind], "path", "label", SPLIT])
    unused = [column for column in cells if column not in (*chosen.values(), *extra, SPLIT)]
    if not unused or foreign.recipe:
        return tables, []
    message = f"{foreign.name}: left out {some(unused, 20)}; map any that names the speaker, prompt or text"
    return tables, [Finding("import-unused", message, "warning")]


def _clips(table: pd.DataFrame) -> Iterator[tuple[tuple[str, int], str, str]]:
    return zip(table.index, table["column"], table["path"], strict=True)


def _listed(folder: Path, kind: str, recipe: Recipe) -> pd.DataFrame:
    rows, _, findings = read_sheets(folder, kind, recipe)
    stop_on_errors(findings)
    return rows


def _new_rows(table: pd.DataFrame, known: pd.DataFrame, kind: str, name: str) -> pd.DataFrame:
    """The rows that the corpus lacks. One that it has with other audio or another label is an error."""
    same = ["path", "label"] if kind == "source" else ["path"]
    have, needed = defaultdict(list), [*KEYS[kind], *same, "review"]
    for row in known[[*needed, "table", "row"]].to_dict("records"):
        have[tuple(row[column] for column in KEYS[kind])].append(row)
    is_new, findings = [], []
    for (split, number), row in zip(table.index, table[needed].to_dict("records"), strict=True):
        key, place = tuple(row[column] for column in KEYS[kind]), f"{name}, {split} row {number + 1}"
        is_new.append(not any(all(other[c] == row[c] for c in same) and "table" in other for other in have[key]))
        if is_new[-1] and (rivals := [other for other in have[key] if other["review"] != "drop"]):
            rival = rivals[0]
            if "table" in rival:
                problem = f"differs from {rival['table']} row {rival['row']}; drop that row, or use a new corpus"
            else:
                problem = f"is also {rival['place']}; map the columns that tell them apart under [import]"
            message = f"{place}: the {kind} {' '.join(filter(None, key))} {problem}"
            findings.append(Finding("duplicate-id", message, ids=(row["source_id"],)))
        have[key].append(row | {"place": f"{split} row {number + 1}"})
    stop_on_errors(findings)
    return table[pd.Series(is_new, dtype=bool).to_numpy()]


def _source_faults(calls: pd.DataFrame, sources: pd.DataFrame, name: str) -> Iterator[Finding]:
    labels = calls["source_id"].map(dict(zip(sources["source_id"], sources["label"], strict=True)))
    if ids := sorted(set(calls["source_id"][labels.notna() & (calls["label"] != "") & (labels != calls["label"])])):
        message = f"{name}: the calls of {some(ids)} have another label than their source; check source_id and label"
        yield Finding("import-mapping", message, ids=tuple(ids))
    if ids := sorted(set(calls["source_id"][labels.isna()])):
        remedy = "import the config that has them before building, or map source_audio"
        message = f"{name}: no digital audio for {count(len(ids), 'source')} ({some(ids, 3)}); {remedy}"
        yield Finding("unknown-source", message, "warning", ids=tuple(ids))


def _carried_recipe(theirs: Recipe, ours: Recipe, name: str) -> Recipe:
    """A release's recipe, grouping by the columns that a release keeps."""
    check_recipe(theirs, "recipe", f"{name}/release.json")
    recipe = overlay(ours, theirs)
    kept = ["speaker_id", "text", *recipe["release"]["columns"]]
    group_by = [column for column in recipe["split"]["group_by"] if column in kept] + ["prompt_id"]
    return {key: value for key, value in overlay(recipe, {"split": {"group_by": group_by}}).items() if key != "import"}


def _recipe_gaps(recipe: Recipe, carried: Recipe, name: str) -> Iterator[Finding]:
    """What a recipe that is already there must say, lest the release's groups, or its being simulated, be lost."""
    lines = ["simulated = true"] * (carried["simulated"] and not recipe["simulated"])
    if "prompt_id" not in recipe["split"]["group_by"]:
        lines.append('"prompt_id" in split.group_by')
    for line in lines:
        message = f"recipe.toml needs {line} for {name}; add it, or import into a new folder, which gets its recipe"
        yield Finding("recipe", message, table="recipe.toml")


def _toml(recipe: Recipe) -> str:
    def value(item: object) -> str:
        if isinstance(item, dict):
            return f"{{ {', '.join(pairs(item))} }}"
        return json.dumps(item, ensure_ascii=False).replace("\x7f", "\\u007f")

    def pairs(table: Recipe) -> list[str]:
        return [
            f"{key if key.isidentifier() and key.isascii() else value(key)} = {value(v)}" for key, v in table.items()
        ]

    lines = pairs({key: item for key, item in recipe.items() if not isinstance(item, dict)})
    for key, table in recipe.items():
        if isinstance(table, dict):
            lines += ["", f"[{key}]", *pairs(table)]
    return "\n".join(lines) + "\n"
