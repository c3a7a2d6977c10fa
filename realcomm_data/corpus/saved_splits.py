"""manifests/splits.csv: the assignments made so far, kept like a lock file."""

from pathlib import Path

import pandas as pd

from ..findings import DataError, Finding, use_one_of
from ..schema import SPLITS
from ..tables import read_table, write_csv

NAME = "manifests/splits.csv"


def read_saved_splits(folder: Path) -> tuple[dict[str, str], list[Finding]]:
    if not (folder / NAME).exists():
        return {}, []
    try:
        table, findings = read_table(folder / NAME, ["source_id", "split"], NAME)
    except DataError as error:
        return {}, error.findings
    saved: dict[str, str] = {}
    for row, source, split in table.reindex(columns=["source_id", "split"], fill_value="").itertuples():
        if split not in SPLITS:
            problem = f'split is "{split}"; {use_one_of(split, SPLITS)}'
        elif saved.setdefault(source, split) != split:
            problem = f"{source} is in both {saved[source]} and {split}; keep one row"
        else:
            continue
        code = "leak-source" if split in SPLITS else "schema"
        findings.append(Finding(code, f"{NAME}, row {row}: {problem}", table=NAME, row=row, ids=(source,)))
    return saved, findings


def save_splits(folder: Path, splits: dict[str, str]) -> None:
    write_csv(folder / NAME, pd.DataFrame(sorted(splits.items()), columns=["source_id", "split"]))
