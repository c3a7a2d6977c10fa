"""manifests/splits.csv: the assignments made so far, kept like a lock file."""

from pathlib import Path

import pandas as pd

from ..findings import DataError, Finding, use_one_of
from ..schema import SPLITS
from ..tables import read_table, write_csv

NAME = "manifests/splits.csv"


def read_saved_splits(folder: Path, sources: set[str]) -> tuple[dict[str, str], list[Finding]]:
    if not (folder / NAME).exists():
        return {}, []
    try:
        table, findings = read_table(folder / NAME, ["source_id", "split"], NAME)
    except DataError as error:
        return {}, error.findings
    saved: dict[str, str] = {}
    table = table.reindex(columns=["source_id", "split"], fill_value="")
    unsaved = {name.lstrip("0"): name for name in sources - set(table["source_id"]) if name.startswith("0")}
    for row, source, split in table.itertuples():
        if not source:
            problem = "source_id is empty; restore the file, or delete it to split afresh"
        elif source not in sources and (meant := unsaved.get(source.lstrip("0"))):
            problem = (
                f'source_id is "{source}" where the sources have {meant}; put back the zeros that a spreadsheet dropped'
            )
        elif split not in SPLITS:
            problem = f'split is "{split}"; {use_one_of(split, SPLITS)}'
        elif saved.setdefault(source, split) != split:
            problem = f"{source} is in both {saved[source]} and {split}; keep one row"
        else:
            continue
        code = "leak-source" if saved.get(source, split) != split and split in SPLITS else "schema"
        findings.append(Finding(code, f"{NAME}, row {row}: {problem}", table=NAME, row=row, ids=(source,)))
    return saved, findings


def save_splits(folder: Path, splits: dict[str, str]) -> None:
    write_csv(folder / NAME, pd.DataFrame(sorted(splits.items()), columns=["source_id", "split"]))
