"""What all commands share: options, printing, and the one error handler."""

import errno
import json
import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

import typer

from ..findings import DataError, Finding, Result, UsageError, count, errors, some

SHOWN_PER_CODE = 10
REMEDIES = {
    errno.ENOSPC: "free some space and run the command again; finished work is kept",
    errno.EFBIG: "raise the limit on file size, or choose another place",
    errno.EDQUOT: "free some space and run the command again; finished work is kept",
    errno.EACCES: "check its permissions, or choose another place",
    errno.EROFS: "choose a place that can be written",
    errno.ENOENT: "check the path",
}


@dataclass
class Output:
    """A command's findings, JSON fields and lines of text. It is all printed when the command ends."""

    findings: list[Finding] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)

    def take(self, result: Result, *names: str) -> None:
        """The result's findings, and these of its attributes as fields."""
        self.findings += result.findings
        self.fields |= {name: getattr(result, name) for name in names}

    def wrote(self, *paths: Path | None) -> None:
        self.written += filter(None, paths)

    def say(self, text: str = "") -> None:
        self.lines.append(text)

    def table(self, table: Any, title: str | None = None) -> None:
        """Say a DataFrame whose cells are ready to be read."""
        self.say("\n".join(filter(None, [title, table.to_string(index=False, na_rep="-")])) + "\n")


@contextmanager
def command(as_json: bool) -> Iterator[Output]:
    """Exit 0 when done, 1 when the data has errors, 2 on wrong usage and 130 on Ctrl-C."""
    output, status = Output(), 0
    try:
        yield output
    except DataError as error:
        output.findings += error.findings
    except UsageError as error:
        output.findings.append(Finding("usage", str(error)))
        status = 2
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = REMEDIES.get(error.errno or 0, "mend that and run the command again")
        output.findings.append(Finding("file-system", f"{place}{error.strerror or error}; {remedy}"))
    except KeyboardInterrupt:
        output.findings.append(Finding("interrupted", "stopped; nothing is lost, and the command can be run again"))
        status = 130
    status = status or int(bool(errors(output.findings)))
    if as_json:
        common = {"ok": not status, "findings": output.findings, "written": output.written}
        typer.echo(json.dumps(_plain(common | output.fields), indent=1))
    else:
        _print_findings(output.findings)
        for line in output.lines:
            typer.echo(_printable(line, sys.stdout.encoding))
        if output.written:
            typer.echo(_printable(f"Wrote {some(output.written)}.", sys.stderr.encoding), err=True)
    raise typer.Exit(status)


def _print_findings(findings: Iterable[Finding]) -> None:
    alike = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: finding.severity == "error"):
        alike[finding.severity, finding.code].append(finding)
    for (severity, code), group in alike.items():
        tag = typer.style(f"{severity} [{code}]", fg="red" if severity == "error" else "yellow", bold=True)
        # One mistake made in a thousand rows must not push a different one off the screen.
        kinds: dict[str, list[Finding]] = defaultdict(list)
        for finding in group:
            kinds[finding.message.partition(": ")[2] if finding.row else finding.message].append(finding)
        most = len(kinds) if code == "schema" and len(kinds) <= 10 * SHOWN_PER_CODE else SHOWN_PER_CODE
        for first, *others in list(kinds.values())[:most]:
            repeats = f" (and the same in {count(len(others), 'more row')})" if others else ""
            typer.echo(f"{tag} {_printable(first.message, sys.stderr.encoding)}{repeats}", err=True)
        if hidden := sum(map(len, list(kinds.values())[most:])):
            typer.echo(f"{tag} and {hidden:,} more; --json lists them all", err=True)


def _printable(text: str, encoding: str | None) -> str:
    """Users' text never reaches the terminal as control codes."""
    text = "".join(c if c.isprintable() or c.isspace() else repr(c)[1:-1] for c in text)
    return text.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")


def _plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return _plain(asdict(value))
    if hasattr(value, "to_dict"):
        return _plain(value.astype(object).where(value.notna(), None).to_dict("records"))
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, str | int | float) else str(value)
