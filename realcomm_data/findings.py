"""What the toolkit says about data, and the two errors it raises."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Finding:
    """One fault or doubt. The message gives place, value, expectation and remedy."""

    code: str
    message: str
    severity: Literal["error", "warning"] = "error"
    table: str | None = None
    row: int | None = None
    ids: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()


@dataclass(kw_only=True)
class Result:
    """What every command's function returns, extended with that command's tables."""

    findings: list[Finding] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not errors(self.findings)


class DataError(ValueError):
    """The data has errors that stop the work; `findings` holds them all."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)
        self.findings = list(findings)

    @classmethod
    def of(cls, code: str, message: str) -> "DataError":
        return cls([Finding(code, message)])

    def __str__(self) -> str:
        return some([finding.message for finding in errors(self.findings)], separator="\n")


class UsageError(ValueError):
    """A function or command was asked for something it cannot mean."""


def row_finding(row: Any, code: str, problem: str, severity: Any = "error", also: tuple[str, ...] = ()) -> Finding:
    """A finding about one row of a corpus, or of a release, whose rows have no table."""
    ids = tuple(dict.fromkeys(name for name in (row.id, row.source_id, *also) if name))
    paths = (row.path,) if row.path else ()
    if not row.table:
        return Finding(code, f"{row.path or row.id}: {problem}", severity, ids=ids, paths=paths)
    return Finding(code, f"{row.table}, row {row.row}: {problem}", severity, row.table, int(row.row), ids, paths)


def errors(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def stop_on_errors(findings: Sequence[Finding]) -> None:
    if errors(findings):
        raise DataError(findings)


def some(items: Iterable[object], most: int = 5, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    rest = [f"and {len(names) - most:,} more"] if len(names) > most else []
    return separator.join(names[:most] + rest)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def use_one_of(value: object, choices: Iterable[object]) -> str:
    """The remedy for a value that is not among the choices, with the likely one first."""
    names = [str(choice) for choice in choices]
    by_folded = {name.casefold(): name for name in names}
    close = difflib.get_close_matches(str(value).casefold(), by_folded, n=1, cutoff=0.7)
    listed = f"{', '.join(names[:-1])} or {names[-1]}" if 1 < len(names) <= 20 else some(names, 20)
    return f"did you mean {by_folded[close[0]]}? Use {listed}" if close else f"use {listed}"
