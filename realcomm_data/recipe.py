"""Recipes: TOML files laid key by key over a bundled one, and checked against a schema."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from .findings import DataError, Finding, some, stop_on_errors, use_one_of
from .schema import bundled, load_schema
from .tables import read_text

Recipe = dict[str, Any]
MAX_RECIPE_BYTES = 4 * 2**20


def read_toml(path: Path) -> Recipe:
    try:
        return tomllib.loads(re.sub(r"\r\n?", "\n", read_text(path, limit=MAX_RECIPE_BYTES)))
    except tomllib.TOMLDecodeError as error:
        remedy = 'write key = "text", key = ["a", "b"] or key = true, with straight quotes and plain spaces'
        message = f"{path}: {error}; {remedy}"
        raise DataError([Finding("recipe", message, table=str(path))]) from error


def overlay(base: Recipe, changes: Recipe) -> Recipe:
    """Tables are merged; any other value, a list too, is replaced."""
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = overlay(base[key], value) if both_tables else value
    return merged


def check_recipe(recipe: Recipe, schema: str, name: str) -> None:
    faults = Draft202012Validator(load_schema(schema)).iter_errors(recipe)
    problems = sorted(problem for fault in faults for problem in _explain(fault))
    stop_on_errors([Finding("recipe", f"{name}: {problem}", table=name) for problem in problems])


def corpus_recipe(corpus: Path | None) -> Recipe:
    """The published design, with whatever the corpus's recipe.toml changes."""
    own = read_toml(path) if corpus and (path := corpus / "recipe.toml").exists() else {}
    recipe = overlay(read_toml(bundled("recipes/realcomm.toml")), own)
    check_recipe(recipe, "recipe", "recipe.toml")
    devices = set(recipe["devices"])
    # RealComm's rings and held-out phones mean nothing to a lab that has declared other phones.
    for split, ring in recipe["rings"].items():
        if split not in own.get("rings", {}):
            ring = recipe["rings"]["train"] if split == "dev" else ring
            recipe["rings"][split] = ring if devices.issuperset(ring) else []
    for key in ("test_only", "never_test"):
        if key not in own.get("split", {}):
            recipe["split"][key] = [device for device in recipe["split"][key] if device in devices]
    stop_on_errors([Finding("recipe", f"recipe.toml: {p}", table="recipe.toml") for p in _contradictions(recipe)])
    return recipe


def _contradictions(recipe: Recipe) -> Iterator[str]:
    split = recipe["split"]
    named = {f"rings.{name}": ring for name, ring in recipe["rings"].items()}
    named |= {"switches": recipe["switches"], **{f"split.{key}": split[key] for key in ("test_only", "never_test")}}
    for key, devices in named.items():
        for device in devices:
            if device not in recipe["devices"]:
                yield f'{key} names "{device}"; {use_one_of(device, recipe["devices"])}, or add it to devices'
    if both := set(split["test_only"]) & set(split["never_test"]):
        yield f"{some(sorted(both))} is in both split.test_only and split.never_test; keep it in one"
    for name, ring in recipe["rings"].items():
        rule = "never_test" if name == "test" else "test_only"
        if barred := set(ring) & set(split[rule]):
            yield f"rings.{name} has {some(sorted(barred))}, which split.{rule} bars from it; change one of them"
    if not abs((total := sum(split["ratios"].values())) - 1) <= 0.011:
        yield f"split.ratios add up to {total:g}; give train, dev and test shares that add up to 1"


def _explain(fault: ValidationError) -> Iterator[str]:
    key = ".".join(str(part) for part in fault.absolute_path)
    if fault.validator == "additionalProperties":
        known = fault.schema["properties"]
        for stranger in set(fault.instance) - set(known):
            yield f"{f'{key}.' if key else ''}{stranger} is not a recipe key; {use_one_of(stranger, known)}"
    elif fault.validator == "enum":
        yield f'{key} is "{fault.instance}"; {use_one_of(fault.instance, fault.validator_value)}'
    else:
        yield f"{key}: {fault.message}. {fault.schema.get('description', '')}".strip()
