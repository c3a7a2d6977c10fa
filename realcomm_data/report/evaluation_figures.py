"""An evaluation's figures. Each function returns None where the evaluation lacks what it would show."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtri

from ..benchmark.evaluate import Evaluation
from ..benchmark.keys import WHOLE_KEY
from ..benchmark.slices import JOIN, ordered
from ..metrics import error_rates
from .figures import CONFIGURATION_NAMES, DENOISING_NAMES, INK, MUTED, colour, drawing, heat_map, legend, shortened

DET_TICKS = np.array([0.1, 0.5, 2, 5, 10, 20, 40, 60, 80])
DET_RANGE = ndtri([0.0005, 0.9])
MOST_GAIN_ROWS = 45
NAMES = CONFIGURATION_NAMES | DENOISING_NAMES
SHORT_NAMES = NAMES | {"ota_handset": "Handset", "ota_speakerphone": "Speaker"}


def det_curves(evaluation: Evaluation) -> Figure | None:
    parts = list(evaluation.scored.parts())
    if not parts:
        return None
    systems, domains = list(evaluation.scored.scores), ordered({part[1] for part in parts})
    with drawing(0.4 + 4.2 * len(domains), 4.5, 1, len(domains), squeeze=False) as (figure, panels):
        lines = {}
        for system, domain, scores, is_bonafide in parts:
            miss, false_accept, _ = error_rates(scores[is_bonafide], scores[~is_bonafide])
            closest = np.abs(miss - false_accept).argmin()
            x, y = (ndtri(rates).clip(DET_RANGE[0], DET_RANGE[1] + 1) for rates in (false_accept, miss))
            axes, number = panels[0, domains.index(domain)], systems.index(system)
            (lines[system],) = axes.plot(x, y, color=colour(number), linestyle=("-", "--", ":")[number // 8 % 3])
            axes.plot(x[closest], y[closest], "o", color=colour(number), markersize=5, clip_on=False)
        for axes, domain in zip(panels[0], domains, strict=True):
            axes.plot(DET_RANGE, DET_RANGE, color=MUTED, linewidth=0.6, linestyle=":")
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_ticks(ndtri(DET_TICKS / 100), [f"{tick:g}" for tick in DET_TICKS])
            axes.set(xlim=DET_RANGE, ylim=DET_RANGE, xlabel="Spoofs accepted (%)", ylabel="Bona fide rejected (%)")
            axes.set(title="" if domain == WHOLE_KEY else shortened(domain.capitalize()))
        legend(figure, list(lines.values()), list(lines), 2 * len(domains))
    return figure


def eer_bars(evaluation: Evaluation) -> Figure | None:
    results = evaluation.results
    panels = {by: rows for by in ("configuration", "denoising") if len(rows := results[results["by"] == by])}
    if len(crossed := results[results["by"] == "configuration+denoising"]):
        panels = {by: rows for by, rows in panels.items() if by == "configuration"} | {"denoising": crossed}
    if not panels:
        return None
    systems = list(evaluation.scored.scores)
    widths = [rows["value"].nunique() for rows in panels.values()]
    with drawing(10, 3.8, 1, len(panels), squeeze=False, sharey=True, width_ratios=widths) as (figure, axes_row):
        bars = {}
        for axes, (by, rows) in zip(axes_row[0], panels.items(), strict=True):
            values = rows["value"].unique().tolist()
            for system, own in rows.groupby("system", sort=False):
                number = systems.index(system)
                places = own["value"].map(values.index) + _dodge(number, len(systems))
                style = {"color": colour(number), "error_kw": {"ecolor": INK, "elinewidth": 0.8}}
                bars[system] = axes.bar(places, 100 * own["eer"], 0.8 / len(systems), yerr=_arms(own, "eer"), **style)
            axes.set_xticks(range(len(values)), [_name(value, SHORT_NAMES).replace(JOIN, "\n") for value in values])
            axes.tick_params(axis="x", labelsize=8, length=0)
            axes.grid(axis="x", visible=False)
            axes.set_title("By configuration" if by == "configuration" else "By denoising, off and on matched")
        axes_row[0, 0].set_ylabel("Call EER (%)")
        legend(figure, list(bars.values()), list(bars))
    return figure


def route_map(evaluation: Evaluation) -> Figure | None:
    rows = evaluation.results[evaluation.results["by"] == "route+configuration"]
    if rows["eer"].isna().all():
        return None
    parts = rows["value"].str.rpartition(JOIN)
    rows = rows.assign(route=parts[0], configuration=parts[2], percent=100 * rows["eer"])
    routes, configurations = sorted(set(rows["route"])), ordered(set(rows["configuration"]))
    systems = rows["system"].unique()
    columns = min(len(systems), 4)
    lines = -(-len(systems) // columns)
    size = 2.4 + 2.1 * columns, lines * (1 + 0.3 * len(routes))
    with drawing(*size, lines, columns, squeeze=False, sharey=True) as (figure, panels):
        for axes, system in zip(panels.flat, systems, strict=False):
            table = rows[rows["system"] == system].pivot(index="route", columns="configuration", values="percent")
            table = table.reindex(index=routes, columns=configurations).rename(index=_name)
            table.columns = [_name(configuration, SHORT_NAMES) for configuration in table]
            mesh = heat_map(axes, table, 0, max(50, rows["percent"].max()))
            axes.set_title(shortened(system, 24))
        for axes in panels.flat[len(systems) :]:
            axes.set_visible(False)
        figure.colorbar(mesh, ax=panels, label="Call EER (%)", aspect=30).outline.set_visible(False)
    return figure


def gain_chart(evaluation: Evaluation) -> Figure | None:
    gains = evaluation.gains
    if gains.empty:
        return None
    # Calls are what adaptation is for; crossed slices and single conditions are left to the table.
    pooled = gains["by"].isna()
    simple = ~gains["by"].fillna("").astype(str).str.contains(r"\+|^condition$")
    gains = gains[pooled | (simple & ((gains["domain"] != "digital") | ("call" not in set(gains["domain"]))))]
    keys = list(zip(gains["domain"], gains["by"].fillna(""), gains["value"].fillna(""), strict=True))
    shown = list(dict.fromkeys(keys))[:MOST_GAIN_ROWS]
    gains = gains.assign(place=[shown.index(key) if key in shown else np.nan for key in keys]).dropna(subset="place")
    systems, compared = list(evaluation.scored.scores), gains["system"].unique().tolist()
    with drawing(9, 1.3 + len(shown) * min(0.14 + 0.05 * len(compared), 0.5)) as (figure, axes):
        marks = {}
        for (system, baseline), own in gains.groupby(["system", "baseline"], sort=False):
            places = own["place"] + 0.7 * _dodge(compared.index(system), len(compared))
            style = {"fmt": "o", "markersize": 3.5, "elinewidth": 1, "color": colour(systems.index(system))}
            marks[f"{system} over {baseline}"] = axes.errorbar(
                100 * own["gain"], places, xerr=_arms(own, "gain"), **style
            )
        labels = [
            f"{by.replace('_', ' ')}: {_name(value)}" if by else f"{domain}, pooled" for domain, by, value in shown
        ]
        axes.set_yticks(range(len(shown)), map(shortened, labels))
        for place in range(1, len(shown)):
            if place % 2:
                axes.axhspan(place - 0.5, place + 0.5, color="#f5f7fa", zorder=0)
            if shown[place][1] != shown[place - 1][1]:
                axes.axhline(place - 0.5, color=MUTED, linewidth=0.4)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.grid(axis="y", visible=False)
        axes.set(ylim=(len(shown) - 0.5, -0.5), xlabel="Fall in EER (points); to the right is better")
        legend(figure, list(marks.values()), list(marks), 3)
    return figure


FIGURES = {"det": det_curves, "eer-bars": eer_bars, "route-map": route_map, "gains": gain_chart}


def draw_figures(evaluation: Evaluation) -> dict[str, Figure]:
    return {name: figure for name, draw in FIGURES.items() if (figure := draw(evaluation))}


def _name(value: str, names: dict[str, str] = NAMES) -> str:
    return JOIN.join(shortened(names.get(part, part).replace("->", " → ")) for part in value.split(JOIN))


def _dodge(number: int, among: int) -> float:
    return 0.8 * ((number + 0.5) / among - 0.5)


def _arms(rows: pd.DataFrame, name: str) -> np.ndarray:
    arms = [rows[name] - rows[f"{name}_low"], rows[f"{name}_high"] - rows[name]]
    return 100 * np.nan_to_num(np.array(arms, float))
