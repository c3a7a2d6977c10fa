"""Whether a trivial feature alone tells the labels apart."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..findings import Finding
from ..metrics import eer
from ..randomness import generator
from ..schema import CONFIGURATIONS

NUMERIC = [
    "duration_s",
    "leading_silence_s",
    "trailing_silence_s",
    "level_dbfs",
    "bandwidth_hz",
    "original_sample_rate",
]
KINDS = ("original_sample_rate", "original_codec")
PERMUTATIONS = 999
ALPHA = 0.01
USEFUL_EER = 0.45


def shortcut_table(rows: pd.DataFrame) -> pd.DataFrame:
    """For each slice and feature: the EER in its better direction, and a p-value that allows for all the tests.

    Labels are shuffled among sources, so a source's many calls count once. The statistic is the rank sum,
    which is linear in the labels: one product of matrices gives every permutation.
    """
    rows = rows[rows["duration_s"].notna() & rows["label"].isin(["bonafide", "spoof"])]
    codes, names = pd.factorize(rows["source_id"], sort=True)
    bonafide = (rows["label"] == "bonafide").to_numpy()
    slices = {name: rows["domain"] == name for name in ("digital", "call")}
    slices |= {name: rows["configuration"] == name for name in CONFIGURATIONS}
    features = [(name, rows[name]) for name in NUMERIC]
    features += [(name, rows[name] == kind) for name in KINDS for kind in sorted(set(rows[name]))]
    results, rank_sums = [], []
    for name, chosen in ((name, mask.to_numpy()) for name, mask in slices.items()):
        is_bonafide = bonafide[chosen]
        if is_bonafide.all() or not is_bonafide.any():
            continue
        for feature, column in features:
            values = column.to_numpy(float)[chosen]
            rate = eer(values[is_bonafide], values[~is_bonafide])
            results.append((name, feature, min(rate, 1 - rate)))
            ranks = pd.Series(values).rank().to_numpy()
            rank_sums.append(np.bincount(codes[chosen], ranks - ranks.mean(), len(names)))
    table = pd.DataFrame(results, columns=["slice", "feature", "eer"]).assign(p_value=1.0)
    if results:
        labels = np.bincount(codes, bonafide) > 0
        shuffled = generator("shortcuts").permuted(np.tile(labels, (PERMUTATIONS, 1)), axis=1)
        sums = np.array(rank_sums).T
        statistics = np.abs(np.vstack([labels, shuffled]) @ sums) / np.maximum(np.linalg.norm(sums, axis=0), 1e-9)
        table["p_value"] = (statistics.max(axis=1)[:, None] >= statistics[0]).mean(axis=0)
    table = table.sort_values("eer", kind="stable").drop_duplicates(["slice", "feature"]).sort_index()
    return table.assign(shortcut=(table["p_value"] <= ALPHA) & (table["eer"] < USEFUL_EER)).reset_index(drop=True)


def shortcut_findings(table: pd.DataFrame) -> Iterator[Finding]:
    for feature, rows in table[table["shortcut"]].groupby("feature", sort=False):
        rates = ", ".join(f"{row.eer:.1%} on {row.slice}" for row in rows.itertuples())
        message = f"{feature} alone reaches an EER of {rates}; a detector can cheat on it, so treat both labels alike"
        yield Finding("shortcut", message, "warning")


def shortcut_summary(table: pd.DataFrame) -> pd.DataFrame:
    """One row a feature and one column a slice, in percent."""
    cells: dict[str, dict[str, str]] = {}
    for row in table.itertuples():
        cells.setdefault(row.feature, {"feature": row.feature})[row.slice] = (
            f"{100 * row.eer:.1f}{' (!)' * row.shortcut}"
        )
    return pd.DataFrame(cells.values())
