"""The demo's folder. A ledger of checksums says which files are the demo's own to replace."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from ..files import sha256, write_file
from ..findings import UsageError, some

LEDGER = ".realcomm-demo"
ELSEWHERE = "choose another place with --out"


def claim(folder: Path) -> None:
    """Accept a new folder, an empty one, or an earlier demo's."""
    if (folder / LEDGER).is_file():
        return
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is there already and is not a demo's folder; {ELSEWHERE}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / LEDGER).touch()


def replace_files(folder: Path, part: str, files: Mapping[str, bytes]) -> None:
    """Make `files` the demo's files below `part`. Anything that a person added or edited is left as it is."""
    lines = (folder / LEDGER).read_text().splitlines()
    known = {(name, checksum) for checksum, _, name in (line.partition("  ") for line in lines)}
    new = {(f"{part}/{name}", hashlib.sha256(content).hexdigest()) for name, content in files.items()}
    wanted = {name for name, _ in new}
    concerned = wanted | {name for name, _ in known if name.startswith(f"{part}/")}
    present = {(name, sha256(folder / name)) for name in concerned if os.path.lexists(folder / name)}
    if edited := sorted(name for name, _ in present - known - new if name in wanted):
        raise UsageError(f"{folder}: {some(edited)} changed since the demo wrote it; delete that, or {ELSEWHERE}")
    # Old and new are both listed before any file changes, so a run that is killed disowns nothing.
    write_file(folder / LEDGER, "".join(f"{checksum}  {name}\n" for name, checksum in sorted(known | new)))
    for name, _ in present & known:
        if name not in wanted:
            (folder / name).unlink()
    for name, _ in new - present:
        write_file(folder / name, files[name.removeprefix(f"{part}/")])
