"""Each recording beside its digital source, and the means of those pairs."""

from collections.abc import Mapping, Sequence

import pandas as pd

from .meters import Measured, source_places

CONDITION = ["condition", "route", "configuration", "denoising", "route_novelty"]
DESCRIPTION = ["id", "source_id", "group_id", "split", "domain", "label", "language", "generator", *CONDITION]


def recordings_table(rows: pd.DataFrame, measured: Mapping[str, Measured]) -> pd.DataFrame:
    """For each measure x: x, x_digital and x_change (call less digital). Digital rows have x alone."""
    places, is_call = source_places(rows), rows["domain"] == "call"
    columns = {name: rows[name] for name in [*DESCRIPTION, "duration_s"]}
    for result in measured.values():
        for name, values in result.values.items():
            digital = values.iloc[places].set_axis(rows.index).where(is_call)
            columns |= {name: values, f"{name}_digital": digital, f"{name}_change": values - digital}
        columns |= result.notes
    return pd.DataFrame(columns)


def paired_means(recordings: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """The means over each group's calls. A measure's three columns count the same pairs."""
    calls = recordings[recordings["domain"] == "call"]
    columns: dict[str, pd.Series] = {}
    for change in calls.columns[calls.columns.str.endswith("_change")]:
        name = change.removesuffix("_change")
        columns |= {part: calls[part].where(calls[change].notna()) for part in (name, f"{name}_digital", change)}
    keys = [calls[key] for key in by]
    counts = {"n": calls.groupby(keys).size()}
    if "asr_unscored" in calls:
        counts |= {f"n_{rate}": calls[rate].groupby(keys).count() for rate in ("wer", "cer")}
        counts["asr_unscored"] = calls["asr_unscored"].groupby(keys).sum()
    if "sim_prompt" in calls:
        counts["n_sim_prompt"] = calls["sim_prompt"].groupby(keys).count()
    means = pd.DataFrame(columns).groupby(keys).mean()
    return pd.concat([pd.DataFrame(counts), means], axis=1).copy().reset_index()


def mean_spectra(rows: pd.DataFrame, spectra: pd.DataFrame) -> pd.DataFrame:
    """Each condition's mean normalised spectrum, and that of its own sources, with a row for each frequency."""
    keys = [rows[key] for key in CONDITION[:4]]
    sides = {"call_db": spectra, "digital_db": spectra.iloc[source_places(rows)].set_axis(rows.index)}
    means = {name: side.groupby(keys).mean().rename_axis(columns="hz").stack() for name, side in sides.items()}
    return pd.DataFrame(means | {"change_db": means["call_db"] - means["digital_db"]}).reset_index()
