"""Checking a table's cells against its JSON Schema and the recipe.

Rows repeat few values, so each distinct value, and each distinct combination, is validated once.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd
from jsonschema import Draft202012Validator

from ..findings import use_one_of
from ..recipe import Recipe
from ..schema import load_schema

DECLARED_IN = {"language": "languages", "generator": "generators", "caller": "devices", "receiver": "devices"}
CROSS_FIELD = ("label", "generator", "injection", "mode", "route", "caller", "receiver")
Problems = dict[int, list[str]]


def cell_problems(table: pd.DataFrame, kind: str, recipe: Recipe) -> Problems:
    """What is wrong with each row, by the table's index."""
    schema = load_schema(kind)
    problems: Problems = defaultdict(list)
    combined = {}
    crossed = [column for column in CROSS_FIELD if column in schema["properties"]]
    combinations = list(zip(*(table[column].tolist() for column in crossed), strict=True))
    for combination in set(combinations):
        combined[combination] = dict(_rule_problems(dict(zip(crossed, combination, strict=True)), schema))
    for index, combination in zip(table.index, combinations, strict=True):
        if combined[combination]:
            problems[index] += combined[combination].values()

    for column, rules in schema["properties"].items():
        required = column in schema["required"]
        validator = Draft202012Validator(rules) if rules.keys() - {"type", "description"} else None
        values = table[column].unique() if validator or column in DECLARED_IN else [""]
        wrong = {
            v: problem for v in values if (problem := _value_problem(column, v, required, rules, validator, recipe))
        }
        for index, value in table[column][table[column].isin(list(wrong))].items():
            if column not in combined[combinations[index]]:
                problems[index].append(wrong[value])
    return problems


def _value_problem(
    column: str, cell: str, required: bool, rules: dict[str, Any], validator: Any, recipe: Recipe
) -> str | None:
    if not cell:
        remedy = use_one_of("", choices) if (choices := rules.get("enum")) else "fill it in"
        return f"{column} is empty; {remedy}" if required else None
    start = f'{column} is "{cell[:200]}"'
    if (key := DECLARED_IN.get(column)) and cell not in recipe[key]:
        return f'{start}; {use_one_of(cell, recipe[key])}, or declare it in recipe.toml: {key} = [..., "{cell[:200]}"]'
    if validator is None or validator.is_valid(_typed(cell, rules["type"])):
        return None
    if column == "label" and cell in ("0", "1"):
        return f"{start}; tools disagree on which number is which, so write bonafide or spoof"
    if "enum" in rules:
        return f"{start}; {use_one_of(cell, rules['enum'])}"
    description = rules["description"].rstrip(".")
    return f"{start}; give {description[0].lower()}{description[1:]}"


def _rule_problems(cells: dict[str, str], schema: dict[str, Any]) -> Iterator[tuple[str, str]]:
    present = {column: cell for column, cell in cells.items() if cell}
    for rule in schema["allOf"]:
        if not Draft202012Validator(rule).is_valid(present):
            (column,) = rule["then"].get("required") or rule["then"]["properties"]
            value = f'"{cells[column]}"' if cells[column] else "empty"
            yield column, f"{column} is {value}; {rule['description']}"


def _typed(cell: str, kind: str) -> object:
    try:
        return cell if kind == "string" or not math.isfinite(number := float(cell)) else number
    except ValueError:
        return cell
