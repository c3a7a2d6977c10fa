"""One look for all figures, without pyplot or global state. Users' text is never read as mathematics."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from ..arguments import require_choice
from ..files import PathLike, check_output, write_file

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#B8A800")
INK, MUTED = "#1c2530", "#8793a1"
FORMATS = ("pdf", "svg", "png")
CONFIGURATION_NAMES = {"ltm": "LtM", "ota_handset": "OtA handset", "ota_speakerphone": "OtA speakerphone"}
DENOISING_NAMES = {"off": "off", "on": "on", "not_available": "no switch"}
CHINESE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "WenQuanYi Zen Hei")
MAKER = "realcomm-data figure"
METADATA = {
    "pdf": {"Creator": MAKER, "CreationDate": None},
    "svg": {"Creator": MAKER, "Date": None},
    "png": {"Software": MAKER},
}


@contextmanager
def drawing(width_in: float = 7, height_in: float = 3.6, rows: int = 1, columns: int = 1, **subplots: Any) -> Iterator:
    """`with drawing() as (figure, axes):` and draw inside the block. `axes` is as `Figure.subplots` returns it."""
    with _style():
        figure = Figure((width_in, height_in), layout="constrained")
        yield figure, figure.subplots(rows, columns, **subplots)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def legend(figure: Figure, handles: Sequence[Any], labels: Sequence[object], columns: int = 4) -> None:
    """A legend under the figure. Unlike matplotlib's own, it keeps names that start with an underscore."""
    box = figure.legend(handles, ["-"] * len(handles), loc="outside lower center", ncols=columns)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(shortened(label))


def shortened(label: object, most: int = 40) -> str:
    text = "".join(c if c.isprintable() else " " for c in str(label))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def heat_map(axes: Any, table: pd.DataFrame, low: float, high: float, form: str = ".1f", cmap: str = "YlOrRd") -> Any:
    """A table as coloured cells with their values written in. Returns the mesh, for a colour bar."""
    values = table.to_numpy(float)
    mesh = axes.pcolormesh(values, vmin=low, vmax=high, cmap=cmap, edgecolors="white", linewidth=1)
    axes.set_xticks(np.arange(table.shape[1]) + 0.5, map(shortened, table.columns))
    axes.set_yticks(np.arange(table.shape[0]) + 0.5, map(shortened, table.index))
    axes.set_ylim(table.shape[0], 0)
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(values):
        dark = np.isfinite(value) and np.dot(mesh.to_rgba(value)[:3], (0.3, 0.59, 0.11)) < 0.5
        text = format(value, form) if np.isfinite(value) else "–"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color="white" if dark else INK)
    return mesh


def figure_bytes(figure: Figure, format: str = "svg") -> bytes:
    """The same figure gives the same bytes."""
    require_choice("the figure format", format, FORMATS)
    file = io.BytesIO()
    with _style():
        figure.savefig(file, format=format, metadata=METADATA[format])
    return file.getvalue()


def check_figure_path(path: PathLike) -> None:
    require_choice("the figure format", Path(path).suffix[1:].lower(), FORMATS)
    check_output(path, lambda content: MAKER.encode() in content, "a figure that realcomm wrote")


def save_figure(figure: Figure, path: PathLike) -> None:
    check_figure_path(path)
    write_file(Path(path), figure_bytes(figure, Path(path).suffix[1:].lower()))


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_settings()), warnings.catch_warnings():
        # In SVG the browser's fonts draw the text, so a glyph that is missing here is no loss.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@cache
def _settings() -> dict[str, Any]:
    installed = {font.name for font in fontManager.ttflist}
    return {
        "text.parse_math": False,
        "text.usetex": False,
        "font.family": ["DejaVu Sans", *[name for name in CHINESE_FONTS if name in installed][:1], "sans-serif"],
        "font.size": 9,
        "text.color": INK,
        "axes.prop_cycle": matplotlib.cycler(color=COLOURS),
        "axes.edgecolor": MUTED,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 10,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#e6eaef",
        "legend.frameon": False,
        "savefig.dpi": 200,
        "svg.fonttype": "none",
        "svg.hashsalt": "realcomm",
        "pdf.fonttype": 42,  # Publishers refuse the default Type 3 fonts.
    }
