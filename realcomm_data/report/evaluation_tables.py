"""An evaluation's tables as people read them: in per cent, with intervals beside the figures."""

from collections.abc import Collection, Iterator

import pandas as pd

from ..benchmark.decisions import OWN_EER, RATES
from ..benchmark.estimates import TO_CALL, TO_DENOISED
from ..benchmark.evaluate import Evaluation
from ..benchmark.keys import WHOLE_KEY
from ..findings import count
from .formats import Table

NONE = "-"
HEADINGS = {
    "balanced_accuracy": "balanced",
    "recall_bonafide": "recall bona",
    "f1_spoof": "F1 spoof",
    "f1_bonafide": "F1 bona",
}


def summary(evaluation: Evaluation) -> str:
    """What was evaluated, and what the intervals are."""
    trials = evaluation.scored.trials[evaluation.scored.scores.notna().any(axis="columns")]
    text = f"{evaluation.name}, {' and '.join(trials['split'].unique())}: {count(len(trials), 'trial')}"
    text += f" in {count(trials['group_id'].nunique(), 'group')}."
    if evaluation.resamples:
        text += f" Brackets hold 95% intervals from {evaluation.resamples:,} resamples of the groups."
    return text + " The calls are simulated." * evaluation.simulated


class Tables:
    """Each method yields the tables of one topic, and none where the evaluation has nothing on it."""

    def __init__(self, evaluation: Evaluation, digits: int = 2, by: Collection[str] | None = None) -> None:
        """`by` keeps only those slicings."""
        self._evaluation, self._digits = evaluation, digits
        self._results, self._gains = (
            table if by is None else table[table["by"].isna() | table["by"].isin(by)]
            for table in (evaluation.results, evaluation.gains)
        )
        self._pooled = self._results[self._results["by"].isna()]
        self._who = "fold" if len(evaluation.worst) else "system"

    def __iter__(self) -> Iterator[Table]:
        for topic in (self.headline, self.slices, self.metrics, self.decisions, self.comparisons):
            yield from topic()

    def headline(self) -> Iterator[Table]:
        pooled, changes = self._pooled, self._evaluation.changes
        cells = _wide(pooled.assign(cell=self._ranges(pooled, "eer")), ["system"], "domain")
        notes = []
        if len(change := changes[changes["comparison"] == TO_CALL].set_index("system")):
            cells["change"] = cells["system"].map(self._ranges(change, "change", "+")).fillna(NONE)
            digital = pooled[pooled["domain"] == "digital"].set_index("system")["eer"]
            if (change["eer_before"] != digital[change.index]).any():
                notes.append("The change is from the digital EER of only those sources that have calls.")
        if self._who == "fold":
            cells.insert(1, "split", cells["system"].map(dict(zip(pooled["system"], pooled["split"], strict=True))))
            worst = self._evaluation.worst
            for row, eer in zip(worst.itertuples(), self._ranges(worst, "eer"), strict=True):
                notes.append(f"Worst fold{'' if row.domain == WHOLE_KEY else f' ({row.domain})'}: {row.fold}, {eer}.")
        yield self._table("EER %", cells.rename(columns={WHOLE_KEY: "EER"}), " ".join(notes))
        if len(self._gains) and {"digital", "call"} <= set(pooled["domain"]):
            yield self._adaptation()

    def slices(self) -> Iterator[Table]:
        for by, rows in self._results.groupby("by", sort=False):
            rows = rows.assign(cell=self._ranges(rows, "eer"), trials=_trial_counts(rows))
            keys = ["domain", "value", *["trials"] * (self._who == "system")]
            cells, notes = _wide(rows, keys, "system"), []
            if "denoising" in by.split("+"):
                notes.append("Off and on hold only calls that were recorded both ways.")
            changes = self._evaluation.changes
            if by == "denoising" and len(change := changes[changes["comparison"] == TO_DENOISED].set_index("system")):
                paired = self._ranges(change, "change", "+")
                last = ["call", "on - off", ""][: len(keys)] + [paired.get(s, NONE) for s in cells.columns[len(keys) :]]
                cells.loc[len(cells)] = last
            if rows["eer"].isna().any():
                notes.append("A slice that lacks a class has no EER.")
            titles = [{"value": _words(by), "trials": "bona fide / spoof"}.get(key, key) for key in keys]
            cells = cells.set_axis([*titles, *cells.columns[len(keys) :]], axis="columns")
            one_domain = rows["domain"].nunique() == 1
            place = (
                f"{rows['domain'].iloc[0].capitalize()} " if one_domain and WHOLE_KEY not in set(rows["domain"]) else ""
            )
            yield Table(f"{place}EER % by {_words(by)}", cells.iloc[:, int(one_domain) :], " ".join(notes))

    def metrics(self) -> Iterator[Table]:
        pooled = self._pooled
        titles = {"min_dcf": "minDCF", "act_dcf": "actDCF", "cllr": "Cllr", "auc": "AUC"}
        cells = pooled[["system", "domain"]].assign(**{"bona fide / spoof": _trial_counts(pooled)})
        for name, title in titles.items():
            cells[title] = [NONE if pd.isna(value) else f"{value:.{self._digits + 2}f}" for value in pooled[name]]
        yield self._table("Costs and AUC", cells, "actDCF and Cllr mean something only for log-likelihood ratios.")

    def decisions(self) -> Iterator[Table]:
        if len(decided := self._evaluation.decisions):
            cells = decided.assign(**{name: decided[name].map(self._percent) for name in RATES})
            cells["threshold"] = [NONE if pd.isna(value) else f"{value:.4g}" for value in decided["threshold"]]
            cells = cells.fillna(NONE).rename(columns=lambda name: HEADINGS.get(name, _words(name)))
            yield self._table(
                "Decisions at a fixed threshold, %", cells, "Balanced accuracy is the mean of the two recalls."
            )

    def comparisons(self) -> Iterator[Table]:
        for baseline, rows in self._gains.groupby("baseline", sort=False):
            marks = rows["verdict"].map({"gain": " *", "regression": " !", "unclear": ""})
            place = rows["by"].map(_words, na_action="ignore").astype(str) + ": " + rows["value"].astype(str)
            rows = rows.assign(cell=self._ranges(rows, "gain", "+") + marks, slice=place.fillna("pooled"))
            note = "Above 0 is better. * marks a gain and ! a regression whose interval excludes 0, slice by slice."
            yield self._table(f"Gain over {baseline}, EER points", _wide(rows, ["domain", "slice"], "system"), note)
        if len(tests := self._evaluation.mcnemar):
            cells = tests.assign(p=tests["p"].map("{:.3g}".format)).rename(columns={"n_sources": "sources"})
            note = "Each source counts once: as corrected if fewer of its trials are wrong than under the baseline."
            note += " Without dev scores, each system decides at its own EER point." * (
                OWN_EER in set(tests["fixed_on"])
            )
            yield self._table("Exact McNemar test", cells.rename(columns=_words), note)
        if len(fusion := self._evaluation.fusion):
            cells = fusion.assign(**{name: fusion[name].map("{:.4g}".format) for name in ("weight", "offset")})
            yield self._table("Fusion, fitted on dev", cells, "The weights apply to scores that rise with bona fide.")

    def _adaptation(self) -> Table:
        """The layout of RealComm's table: a row for each model, its first variant's digital EER, then each on calls."""
        names = self._pooled["system"].str.rpartition("/")
        rows = self._pooled.assign(model=names[0], variant=names[2], cell=self._pooled["eer"].map(self._percent))
        digital = rows[rows["domain"] == "digital"].drop_duplicates("model")
        rows = pd.concat([digital, rows[rows["domain"] == "call"]])
        cells = _wide(rows.assign(title=rows["domain"] + ", " + rows["variant"]), ["model"], "title")
        return Table("Adaptation, EER %", cells if cells["model"].any() else cells.drop(columns="model"))

    def _table(self, title: str, cells: pd.DataFrame, note: str = "") -> Table:
        if "domain" in cells and (cells["domain"] == WHOLE_KEY).all(axis=None):
            cells = cells.drop(columns="domain")
        return Table(title, cells.rename(columns={"system": self._who}), note)

    def _percent(self, value: float, sign: str = "") -> str:
        return NONE if pd.isna(value) else f"{100 * value:{sign}z.{self._digits}f}"

    def _ranges(self, rows: pd.DataFrame, name: str, sign: str = "") -> pd.Series:
        def text(value: float, low: float, high: float) -> str:
            ends = "" if pd.isna(low) else f" [{self._percent(low, sign)}, {self._percent(high, sign)}]"
            return self._percent(value, sign) + ends

        return pd.Series(map(text, rows[name], rows[f"{name}_low"], rows[f"{name}_high"]), rows.index, dtype=object)


def _wide(rows: pd.DataFrame, keys: list[str], across: str) -> pd.DataFrame:
    """`cell` in a column for each value of `across`, with rows and columns in the order they first appear."""
    titles = rows[across].unique().tolist()
    lines: dict[tuple, dict[str, str]] = {}
    for *key, title, cell in rows[[*keys, across, "cell"]].itertuples(index=False):
        lines.setdefault(tuple(key), {})[title] = cell
    cells = [[*key, *(line.get(title, NONE) for title in titles)] for key, line in lines.items()]
    return pd.DataFrame(cells, columns=[*keys, *titles])


def _trial_counts(rows: pd.DataFrame) -> list[str]:
    return [f"{row.n_bonafide:,} / {row.n_spoof:,}" for row in rows.itertuples()]


def _words(name: str) -> str:
    return name.replace("_", " ").replace("+", " and ")
