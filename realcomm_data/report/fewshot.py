"""The tables and the learning curve of few-shot episodes."""

from pathlib import Path

import numpy as np

from ..files import PathLike
from ..training.fewshot import CURVE_COLUMNS, EPISODE_COLUMNS, FewShot
from ..training.sheets import check_table_path, write_table
from .figures import check_figure_path, colour, drawing, legend, save_figure

TITLES = {"eer": "EER, % (lower is better)", "balanced_accuracy": "Balanced accuracy, % (higher is better)"}


def check_few_shot_folder(folder: Path) -> None:
    check_table_path(folder / "episodes.csv", EPISODE_COLUMNS)
    check_table_path(folder / "curve.csv", CURVE_COLUMNS)
    check_figure_path(folder / "curve.png")


def write_few_shot(result: FewShot, out: PathLike) -> list[Path]:
    """episodes.csv, curve.csv and curve.png, in the folder `out`."""
    folder = Path(out)
    check_few_shot_folder(folder)
    write_table(folder / "episodes.csv", result.episodes)
    write_table(folder / "curve.csv", result.curve)
    curves = dict(list(result.curve.groupby("features", sort=False)))
    shots = sorted(result.curve["shots"].unique())
    with drawing(8, 3.6, 1, 2) as (figure, panels):
        for axes, (measure, title) in zip(panels, TITLES.items(), strict=True):
            axes.axhline(50, color="grey", linestyle=":", linewidth=1)
            lines = []
            for number, curve in enumerate(curves.values()):
                x = np.arange(len(shots)) + (number - (len(curves) - 1) / 2) * 0.07
                mean, std, low, high = (100 * curve[f"{measure}_{name}"] for name in ("mean", "std", "min", "max"))
                axes.vlines(x, low, high, color=colour(number), linewidth=0.8)
                axes.vlines(x, mean - std, mean + std, color=colour(number), linewidth=4, alpha=0.5)
                lines += axes.plot(x, mean, "o-", color=colour(number), markersize=4)
            axes.set_xticks(range(len(shots)), shots)
            axes.set(title=title, xlabel="Labelled call sources per class")
        legend(figure, lines, list(curves))
        spread = "Mean, standard deviation and range over episodes; the dotted line is chance"
        figure.suptitle(f"{'Simulated calls. ' * result.simulated}{spread}", fontsize=9)
    save_figure(figure, folder / "curve.png")
    return [folder / name for name in ("episodes.csv", "curve.csv", "curve.png")]
