"""Offline HTML pages. Templates extend templates/base.html and use templates/macros.html; all text is escaped."""

import base64
import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ..files import PathLike, check_output, write_file

SIGNATURE = b'<meta name="generator" content="realcomm-data'


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def write_page(path: PathLike, template: str, **context: Any) -> None:
    check_page_path(path)
    write_file(Path(path), render(template, **context))


def check_page_path(path: PathLike) -> None:
    check_output(path, lambda content: SIGNATURE in content, "a page that realcomm wrote")


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def script_hash(template: str) -> str:
    """What a page's policy says to let this script run, and no other."""
    return f"sha256-{base64.b64encode(hashlib.sha256(render(template).encode()).digest()).decode()}"


def audio_url(clip: bytes) -> str:
    """For a FLAC or WAV file's bytes."""
    return data_url(clip, "audio/flac" if clip.startswith(b"fLaC") else "audio/wav")


def figure_url(figure: Any) -> str:
    from .figures import figure_bytes  # matplotlib is slow to import, and not every page has figures

    return data_url(figure_bytes(figure, "svg"), "image/svg+xml")


def cell_text(cell: object) -> str:
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return "–"
    if pd.api.types.is_integer(cell):
        return f"{cell:,}"
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3g}"
    return str(cell)


def numeric_columns(table: pd.DataFrame) -> list[bool]:
    """Which columns read as figures, and so are set flush right."""
    figure = r"[-+−<]?\d[-+−\d.,%e\[\]()/ ]*[*!]?|[-–]?"
    return [all(column.map(cell_text).astype(str).str.fullmatch(figure)) for _, column in table.items()]


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("realcomm_data.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({f.__name__: f for f in (audio_url, figure_url, cell_text, numeric_columns)})
    environment.globals.update(version=version("realcomm-data"), script_hash=script_hash)
    return environment
