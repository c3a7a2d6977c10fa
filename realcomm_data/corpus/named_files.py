"""Ingesting files whose names say what they are: cut clips, and digital sources."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from ..arguments import require_choice
from ..files import PathLike
from ..findings import DataError, Finding, UsageError, count, some, stop_on_errors
from ..randomness import digest
from ..tables import read_text
from .adding import Ingest, add_rows, checked_rows, given_files, path_cell
from .faults import unknown_sources
from .read import Corpus, read_corpus

CALL_FIELDS = ("source_id", "route", "caller", "receiver", "configuration", "injection", "mode", "denoising")
SOURCE_FIELDS = ("source_id", "label", "language", "generator", "speaker_id", "split")
# Speech corpora's own ids, such as LJ001-0001, 1272-128104-0000 and LA_E_1234567, are to pass.
PHONE_NUMBER = re.compile(
    r"""\d{10}
    | [@+] \s* \d [\d\s._-]{5}
    | (?<![\d-]) \d{3} \)? [\s._-] \d{3,4} [\s._-] \d{4} (?!\d)
    | (?<![a-z\d]) (?<!\d[_-])
      (?: \d{3,4} [\s.-] \d{4} | 0\d{2,3} - \d{7,8} | (?:\d{2,3} [\s.-]){2,} \d{3} ) (?![_-]?\d)
    | (?:\d\d [\s.]){3} \d\d | \( \d{2,4} \) [\s._-]? \d{3}
    | (?:(?<![a-z]) call | 通[话話] | [电電][话話] | [录錄]音) \D* \d (?:[\s._()-]* \d){6}""",
    re.VERBOSE | re.IGNORECASE,
)
Cells = dict[str, str]


def ingest_clips(corpus: PathLike, paths: PathLike | Iterable[PathLike], pattern: str, **condition: str) -> Ingest:
    """Add calls that are cut already. `condition` gives what the pattern does not, such as denoising="off"."""
    read = readable_corpus(corpus)
    cells, findings = _matching(read, given_files(paths), pattern, CALL_FIELDS)
    known = {*read.sources["source_id"], *read.dropped["source_id"]}
    for found in cells:
        if found["source_id"] not in known and (public := _public_id(found["source_id"])) in known:
            found["source_id"] = public
    rows = checked_rows([condition | found for found in cells], "call", read.recipe)
    strangers = unknown_sources(rows.assign(table=None), known)
    stop_on_errors(list(strangers))
    return add_rows(read, "call", rows, findings)


def ingest_sources(
    corpus: PathLike, paths: PathLike | Iterable[PathLike], pattern: str | None = None, **about: str
) -> Ingest:
    """Add digital sources from folders, or from a Seed-TTS meta.lst. `about` gives label, language and generator.

    A meta.lst alone adds its human recordings. With a generator's folder, it adds that generator's outputs.
    """
    read, files = readable_corpus(corpus), given_files(paths)
    lists = [file for file in files if file.suffix == ".lst"]
    audio = [file for file in files if file not in lists]
    if about.get("generator"):
        about.setdefault("label", "spoof")
    if lists:
        if about.setdefault("label", "bonafide") != "bonafide" and not audio:
            raise UsageError("a meta.lst names only human recordings; give the folder of the generator's outputs too")
        cells, findings = _seed_tts(read, lists, audio)
    else:
        cells, findings = _matching(read, audio, pattern or "{source_id}.*", SOURCE_FIELDS)
        for found in cells:
            found["source_id"] = _public_id(found["source_id"])
            if "generator" in found and "label" not in about:
                found.setdefault("label", "spoof")
    rows = checked_rows([about | found for found in cells], "source", read.recipe)

    # Generators name their outputs after the same sentences.
    known = pd.concat([read.sources, read.dropped])
    owner = dict(zip(known["id"], known["generator"], strict=True))
    taken = rows["id"].duplicated(keep=False) | (
        rows["id"].isin(list(owner)) & (rows["id"].map(owner) != rows["generator"])
    )
    prefixed = (rows["generator"] != "") & (taken | bool(lists))
    rows.loc[prefixed, "source_id"] = rows["generator"].str.replace(r"[\s/\\]", "_", regex=True) + "-" + rows["id"]
    rows["id"] = rows["source_id"]
    if len(repeated := rows[rows["id"].duplicated(keep=False)].sort_values("id")):
        message = f"these files would share a source_id: {some(repeated['path'])}; rename them, or give --pattern"
        raise DataError([Finding("duplicate-id", message, paths=tuple(repeated["path"]))])
    return add_rows(read, "source", rows, findings)


def _public_id(name: str) -> str:
    """Ids are published, so a name that may hold a phone number is replaced by its digest."""
    return f"s{digest(name)[:12]}" if PHONE_NUMBER.search(name) else re.sub(r"\s+", "_", name)


def readable_corpus(corpus: PathLike) -> Corpus:
    """A corpus whose rows are all known, though some may have faults."""
    read = read_corpus(corpus)
    stop_on_errors([finding for finding in read.findings if finding.row is None])
    return read


def _matching(
    corpus: Corpus, files: list[Path], pattern: str, fields: tuple[str, ...]
) -> tuple[list[Cells], list[Finding]]:
    expression, named = "", set()
    for literal, name in re.findall(r"([^{]*)(?:\{([^}]*)\})?", pattern.replace("\\", "/")):
        expression += re.escape(literal).replace(r"\.\*", r"\.[^./]+").replace(r"\*", "[^/]*")
        if name:
            require_choice("a field of the pattern", name, fields)
            expression += f"(?P={name})" if name in named else f"(?P<{name}>[^/]+?)"
            named.add(name)
    if "source_id" not in named:
        raise UsageError(f'the pattern "{pattern}" needs {{source_id}}')
    matches = {
        path_cell(corpus, file): re.search(f"(?:^|/){expression}$", file.as_posix(), re.IGNORECASE) for file in files
    }
    cells = [{"path": path, **match.groupdict()} for path, match in matches.items() if match]
    findings = []
    if others := [path for path, match in matches.items() if not match]:
        message = f'the pattern "{pattern}" does not fit {count(len(others), "file")} ({some(others, 3)}); check it'
        findings.append(Finding("pattern", message, "warning" if cells else "error", paths=tuple(others)))
    stop_on_errors(findings)
    return cells, findings


def _seed_tts(corpus: Corpus, lists: list[Path], audio: list[Path]) -> tuple[list[Cells], list[Finding]]:
    outputs = {file.stem: file for file in audio}
    cells, absent = [], []
    for folder, (name, _, prompt, text, *truth) in ((path.parent, line) for path in lists for line in _lines(path)):
        file = outputs.get(name) if audio else folder / (truth[0] if any(truth) else f"wavs/{name}.wav")
        if file is None or not file.is_file():
            absent.append(name)
            continue
        paths = {"path": path_cell(corpus, file), "prompt_path": path_cell(corpus, folder / prompt)}
        cells.append({"source_id": name, "text": text, "prompt_id": Path(prompt).stem, **paths})
    message = f"no audio was found for {count(len(absent), 'line')} of the list ({some(absent, 3)}); check the folder"
    findings = [Finding("audio-missing", message, "warning" if cells else "error", ids=tuple(absent))] * (
        bool(absent) or not cells
    )
    stop_on_errors(findings)
    return cells, findings


def _lines(path: Path) -> Iterator[list[str]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = [field.strip() for field in line.split("|")]
        if len(fields) in (4, 5):
            yield fields
        elif line.strip():
            message = f"{path}, line {number}: {count(len(fields), 'field')}; write id|prompt text|prompt wav|text"
            raise DataError([Finding("schema", message, table=str(path), row=number)])
