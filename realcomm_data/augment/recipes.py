"""Reading an augmentation recipe, and refusing one that cannot be followed."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..files import PathLike
from ..findings import Finding, UsageError, stop_on_errors
from ..recipe import Recipe, check_recipe, overlay, read_toml
from ..schema import bundled
from .codecs import CODECS

BUNDLED = {"default": "recipes/augment.toml", "mobile": "recipes/augment-mobile.toml"}
STAGES = ("environment", "device", "file", "call")
CODEC_TABLES = {"file": "file_codecs", "call": "call_codecs"}

RecipeLike = PathLike | Mapping[str, Any]


def augment_recipe(recipe: RecipeLike) -> Recipe:
    """The whole recipe, with absolute folders, from a bundled one's name, a TOML file or a dict of changes."""
    name, home = "the augmentation recipe", Path()
    if isinstance(recipe, Mapping):
        # Tuples, paths and NumPy's numbers become what TOML would have given.
        own = json.loads(json.dumps(dict(recipe), default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v)))
    elif recipe in BUNDLED:
        own = {"base": recipe}
    elif Path(recipe).is_file():
        name, home, own = str(recipe), Path(recipe).parent, read_toml(Path(recipe))
    else:
        raise UsageError(f'recipe is "{recipe}"; use {", ".join(BUNDLED)} or the path of a TOML file')
    check_recipe(own, "augment", name)
    base = overlay(read_toml(bundled(BUNDLED["default"])), read_toml(bundled(BUNDLED[own.pop("base", "default")])))
    whole = overlay(base, own)
    problems = [*_bad_numbers(whole, "")] or [*_dead_ends(whole)]
    stop_on_errors([Finding("recipe", f"{name}: {problem}", table=name) for problem in problems])
    whole["folders"] = {
        kind: folder and str((home / Path(folder).expanduser()).resolve()) for kind, folder in whole["folders"].items()
    }
    for table in CODEC_TABLES.values():
        for codec, settings in whole[table].items():
            if settings["weight"]:
                CODECS[codec].round_trip.check()
    return whole


def _bad_numbers(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _bad_numbers(inner, f"{key}.{name}".lstrip("."))
    elif isinstance(value, list):
        for item in value:
            yield from _bad_numbers(item, key)
        if not key.endswith("one_of") and value[0] > value[1]:
            yield f"{key} is {value}; write a range as [low, high]"
    elif isinstance(value, float) and math.isnan(value):
        yield f"{key} is nan; use a number"


def _dead_ends(recipe: Recipe) -> Iterator[str]:
    if not any(recipe["scenarios"].values()):
        yield "every scenario has weight 0; raise at least one"
    for stage in filter(recipe["scenarios"].get, STAGES):
        if not any(operation["p"] for operation in recipe[stage].values()):
            yield f"every operation of [{stage}] has p = 0; raise one, or set scenarios.{stage} = 0"
        table = CODEC_TABLES.get(stage)
        if table and recipe[stage]["codec"]["p"] and not any(codec["weight"] for codec in recipe[table].values()):
            yield f"every codec of [{table}] has weight 0; raise one, or set {stage}.codec.p = 0"
