"""The figures of an analysis. Each names the models behind it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..analysis.analyze import Analysis
from ..analysis.detection import BANDS, rise_column
from ..analysis.meters import Loss
from ..analysis.pairing import paired_means
from ..analysis.shift import STABLE_BELOW
from .figures import CONFIGURATION_NAMES, DENOISING_NAMES, INK, MUTED, colour, drawing, heat_map, legend, shortened

WIDTH_IN = 11
BANDS_DRAWN = 12


def analysis_figures(result: Analysis) -> dict[str, Figure]:
    figures = {}
    if quality := [loss for loss in result.losses if loss.metric != "spectrum"]:
        figures["quality"] = _quality(result, quality)
    if result.spectra is not None:
        figures["spectrum"] = _spectrum(result, result.spectra)
        figures["routes"] = _routes(result)
    if result.shift is not None:
        figures["shift"] = _shift(result, result.shift[result.shift["condition"].isna()])
    if result.correlations is not None:
        figures["correlation"] = _correlation(result, result.correlations)
        figures["eer_rise"] = _rise(result, result.tables["detection"])
        figures["eer_by_loss"] = _bands(result, result.tables["eer_by_loss"])
    if result.clips.recipe["simulated"]:
        for figure in figures.values():
            figure.text(0.003, 0.003, "simulated calls", color=MUTED, size=7.5, va="bottom")
    return figures


def in_setup_order(table: pd.DataFrame) -> pd.DataFrame:
    """Rows from the gentlest configuration to the harshest, indexed by a name such as "LtM, no switch"."""
    order = {name: place for place, name in enumerate([*CONFIGURATION_NAMES, *DENOISING_NAMES])}
    table = table.sort_values(["configuration", "denoising"], key=lambda column: column.map(order))
    names = table["configuration"].map(CONFIGURATION_NAMES) + ", " + table["denoising"].map(DENOISING_NAMES)
    return table.set_axis(names.tolist())


@contextmanager
def _panels(result: Analysis, losses: Sequence[Loss], **shared: Any) -> Iterator[tuple[Figure, list[Any]]]:
    rows = -(-len(losses) // 4)
    columns = -(-len(losses) // rows)
    with drawing(
        max(WIDTH_IN * min(columns / 3, 1), 6), 2.7 * rows + 0.4, rows, columns, squeeze=False, **shared
    ) as made:
        figure, grid = made
        figure.get_layout_engine().set(hspace=0.08)
        for axes in grid.flat[len(losses) :]:
            axes.remove()
        for axes, loss in zip(grid.flat, losses, strict=False):
            _title(axes, loss.title, result.models[loss.metric])
        yield figure, list(zip(grid.flat, losses, strict=False))


def _title(axes: Any, title: str, model: str) -> None:
    axes.set_title(title, pad=16)
    place = {"xycoords": "axes fraction", "xytext": (0, 5), "textcoords": "offset points", "ha": "center"}
    axes.annotate(shortened(model.partition("@")[0]), (0.5, 1), color=MUTED, size=7.5, **place)


def _dots(count: int) -> list[Line2D]:
    return [Line2D([], [], marker="o", linestyle="", color=colour(index)) for index in range(count)]


def _quality(result: Analysis, losses: Sequence[Loss]) -> Figure:
    table = result.conditions
    places = table["configuration"].map(list(CONFIGURATION_NAMES).index)
    switches = table["denoising"].map(list(DENOISING_NAMES).index)
    spread = table.groupby(["configuration", "denoising"])["n"].transform(lambda n: np.arange(len(n)) / len(n) - 0.5)
    with _panels(result, losses) as (figure, panels):
        for axes, loss in panels:
            scale = 100 if loss.metric == "asr" else 1
            x = places + (switches - 1) * 0.27 + spread * 0.16
            axes.scatter(x, scale * table[loss.column], 16, switches.map(colour).tolist(), alpha=0.85, linewidths=0)
            line = axes.axhline(scale * table[f"{loss.column}_digital"].mean(), color=INK, linestyle="--", linewidth=1)
            axes.set_xticks(range(3), [name.replace(" ", "\n") for name in CONFIGURATION_NAMES.values()])
            axes.set(xlim=(-0.5, 2.5), ylabel="%" if scale == 100 else None)
            axes.grid(False, axis="x")
        legend(figure, [line, *_dots(3)], ["digital sources", "denoising off", "denoising on", "no switch"])
    return figure


def _spectrum(result: Analysis, spectra: pd.DataFrame) -> Figure:
    with drawing(WIDTH_IN, 4, 1, 2) as (figure, (curves, cells)):
        digital = spectra.groupby("hz")["digital_db"].mean()
        curves.plot(digital.index / 1000, digital, color=INK, linestyle="--", label="digital sources")
        for index, (configuration, name) in enumerate(CONFIGURATION_NAMES.items()):
            if len(mean := spectra[spectra["configuration"] == configuration].groupby("hz")["call_db"].mean()):
                curves.plot(mean.index / 1000, mean, color=colour(index), label=name)
        curves.set(xlabel="kHz", ylabel="share of energy in 50 Hz, dB", xlim=(0, result.clips.sample_rate / 2000))
        curves.legend()
        _title(curves, "Normalised mean spectrum", result.models["spectrum"])
        _band_changes(cells, in_setup_order(result.summary))
        _title(cells, "Change in each band's share, dB", "call less digital")
    return figure


def _routes(result: Analysis) -> Figure:
    table = paired_means(result.recordings, ["route"]).set_index("route")
    with drawing(7, 1.2 + 0.3 * len(table)) as (figure, axes):
        _band_changes(axes, table)
        _title(axes, "Change in each band's share by route, dB", result.models["spectrum"])
    return figure


def _band_changes(axes: Any, table: pd.DataFrame) -> None:
    changes = table.filter(regex="^band_.*_change$").iloc[:, :BANDS_DRAWN]
    changes.columns = [f"{khz}–{khz + 1}" for khz in range(changes.shape[1])]
    most = max(3, changes.abs().max().max())
    heat_map(axes, changes, -most, most, "+z.1f", "RdBu")
    axes.set_xlabel("kHz")


def _shift(result: Analysis, table: pd.DataFrame) -> Figure:
    table = table.sort_values("cohens_d", key=abs)
    with drawing(WIDTH_IN, 4) as (figure, axes):
        axes.axhspan(-STABLE_BELOW, STABLE_BELOW, color=colour(2), alpha=0.1, linewidth=0)
        axes.bar(table["feature"], table["cohens_d"], color=[colour(2 if kept else 1) for kept in table["stable"]])
        axes.set_xticks(range(len(table)), table["feature"], rotation=45, ha="right", rotation_mode="anchor")
        axes.set(ylabel="Cohen's d, call less digital", xlim=(-1, len(table)))
        axes.grid(False, axis="x")
        _title(axes, f"Domain shift in the {result.split} split", result.models["shift"])
        legend(figure, _dots(3)[:0:-1], [f"|d| under {STABLE_BELOW}", f"{STABLE_BELOW} or more"])
    return figure


def _correlation(result: Analysis, table: pd.DataFrame) -> Figure:
    names = {loss.column: f"{loss.title} ({result.models[loss.metric].partition('@')[0]})" for loss in result.losses}
    rho = table.pivot(index="measure", columns="system", values="spearman").loc[list(names)]
    with drawing(min(5.5 + 1.1 * rho.shape[1], WIDTH_IN), 1.3 + 0.36 * len(rho)) as (figure, axes):
        heat_map(axes, rho, -1, 1, "+z.2f", "RdBu_r")
        axes.set_yticklabels([shortened(name, 70) for name in names.values()])
        if rho.shape[1] > 1:
            axes.set_xticklabels(axes.get_xticklabels(), rotation=20, ha="right", rotation_mode="anchor")
        axes.set_title("Spearman's ρ: loss and rise in EER")
    return figure


def _rise(result: Analysis, eers: pd.DataFrame) -> Figure:
    table = eers.merge(result.conditions, on="condition")
    with _panels(result, result.losses, sharey=True) as (figure, panels):
        for axes, loss in panels:
            for index, (_, part) in enumerate(table.groupby("system")):
                lost = loss.sign * part[f"{loss.column}_change"]
                axes.scatter(lost, 100 * part[rise_column(part)], 14, colour(index), alpha=0.75, linewidths=0)
            axes.set_xlabel("mean rise" if loss.sign > 0 else "mean fall")
            axes.set_ylabel("rise in EER, points" if axes.get_subplotspec().is_first_col() else "")
        _system_legend(figure, table)
    return figure


def _bands(result: Analysis, table: pd.DataFrame) -> Figure:
    with _panels(result, result.losses, sharey=True) as (figure, panels):
        for axes, loss in panels:
            for index, (_, part) in enumerate(table[table["measure"] == loss.column].groupby("system")):
                axes.plot(part["band"], 100 * part["eer"], marker="o", color=colour(index))
            if table.loc[table["measure"] == loss.column, "eer"].isna().all():
                axes.text(0.5, 0.5, "no band holds both labels", ha="center", color=MUTED, transform=axes.transAxes)
            axes.set(xticks=range(1, BANDS + 1), xlim=(0.7, BANDS + 0.3))
            axes.set_xlabel("band, from least loss to most")
            axes.set_ylabel("EER, %" if axes.get_subplotspec().is_first_col() else "")
        _system_legend(figure, table)
    return figure


def _system_legend(figure: Figure, table: pd.DataFrame) -> None:
    systems = sorted(table["system"].unique())
    legend(figure, _dots(len(systems)), systems)
