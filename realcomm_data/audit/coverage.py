"""What is missing or lopsided in the grid of sources by conditions."""

from collections.abc import Iterator

import pandas as pd

from ..corpus.conditions import ring_routes
from ..findings import Finding, count, some
from ..recipe import Recipe

LABEL_TOLERANCE = 0.1


def coverage_grid(calls: pd.DataFrame) -> pd.DataFrame:
    """For each split and condition: its calls by label, and the split's recorded sources that it lacks."""
    calls = calls[calls["split"] != ""].drop_duplicates("id")
    counted = calls.assign(bonafide=calls["label"] == "bonafide", spoof=calls["label"] == "spoof", calls=1)
    by = ["split", "condition", "route", "configuration", "denoising"]
    grid = counted.groupby(by, as_index=False)[["calls", "bonafide", "spoof"]].sum()
    return grid.assign(missing=grid["split"].map(calls.groupby("split")["source_id"].nunique()) - grid["calls"])


def coverage_findings(
    sources: pd.DataFrame, calls: pd.DataFrame, grid: pd.DataFrame, recipe: Recipe
) -> Iterator[Finding]:
    def warning(message: str, ids: object = (), code: str = "coverage") -> Finding:
        return Finding(code, message, "warning", ids=tuple(ids))  # type: ignore[arg-type]

    for split, labels in sources[sources["split"] != ""].groupby("split")["label"]:
        if len(present := set(labels)) == 1 and present <= {"bonafide", "spoof"}:
            yield warning(
                f"{split} has only {present.pop()} sources, so no EER can be measured on it; add the other label"
            )
    for split, conditions in grid.groupby("split"):
        own = calls[calls["split"] == split]
        if len(holed := conditions[conditions["missing"] > 0]):
            recorded, have = sorted(set(own["source_id"])), set(own["id"].tolist())
            holes = [name for c in holed["condition"] for s in recorded if (name := f"{s}__{c}") not in have]
            message = (
                f"{split} lacks {count(len(holes), 'call')} in {count(len(holed), 'condition')} ({some(holes, 3)})"
            )
            yield warning(message + "; `realcomm plan` lists what to record", holes)
        share = conditions["bonafide"] / conditions["calls"]
        uneven = ((share - 0.5).abs() > LABEL_TOLERANCE) & ((conditions["bonafide"] - conditions["spoof"]).abs() > 1)
        if uneven.any():
            counts = [f"{c.condition}: {c.bonafide} bonafide, {c.spoof} spoof" for c in conditions[uneven].itertuples()]
            message = f"{split} has unbalanced labels in {count(len(counts), 'condition')} ({some(counts, 2, '; ')})"
            yield warning(message + "; record both labels alike", conditions["condition"][uneven])
        switched = own[own["denoising"].isin(["off", "on"])]
        if len(alone := switched["id"][~switched.duplicated(["source_id", "route", "configuration"], keep=False)]):
            message = f"{split} has {count(len(alone), 'call')} with no partner in the other denoising state "
            yield warning(message + f"({some(alone, 3)}); the off/on comparison leaves them out", alone)
        ring = {f"{caller}->{receiver}" for caller, receiver in ring_routes(recipe["rings"].get(split, []))}
        if ring and (strays := sorted(set(conditions["route"]) - ring)):
            message = f"{split} has calls on {some(strays)}, off its ring; check them, or change [rings] in recipe.toml"
            yield warning(message, strays, "off-ring")
