"""A release folder while it is built: new shards wait aside until the card and manifest name them."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..files import UNFINISHED, exclusive, write_file
from ..findings import Finding, UsageError, some
from ..randomness import digest
from .manifest import CARD, MANIFEST, Manifest, is_release, read_manifest
from .shards import SHARD_PATH

WORK = ".build"
# What a system or git leaves in a folder that its owner thinks of as empty.
LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", ".git", ".gitattributes", ".gitkeep", "lost+found"}
CARD_MARK = "\n<!-- Generated card, digest {} -->\n"


def check_destination(folder: Path) -> None:
    if is_release(folder):
        read_manifest(folder)
    elif folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; give --out a new or empty folder")
    elif not (folder / WORK / "memory").is_dir() and (
        others := sorted({path.name for path in folder.glob("*")} - LITTER - {WORK})
    ):
        raise UsageError(f"{folder} holds other things ({some(others, 3)}); give --out a new or empty folder")


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Hold the release's work folder, cleared of what a killed build left half written."""
    with exclusive(folder / WORK):
        (folder / WORK / "memory").mkdir(exist_ok=True)
        for leftover in [*folder.glob(f".*{UNFINISHED}"), *(folder / WORK).rglob(f".*{UNFINISHED}")]:
            leftover.unlink(missing_ok=True)
        yield folder / WORK


def commit(folder: Path, manifest: Manifest, card: str, keep_memories: Collection[str]) -> list[Finding]:
    """At every moment the card and the manifest each name a whole set of shards."""
    scratch = folder / WORK / "scratch"
    (folder / "data").mkdir(exist_ok=True)
    for shard in manifest.shards:
        if (scratch / shard.path).exists():
            (scratch / shard.path).replace(folder / shard.path)
    findings = list(_keep_edited_card(folder))
    write_file(folder / CARD, card + CARD_MARK.format(digest(card)))
    write_file(folder / MANIFEST, manifest.to_json())

    current = {shard.path for shard in manifest.shards}
    for path in (folder / "data").iterdir():
        if SHARD_PATH.fullmatch(name := f"data/{path.name}") and name not in current:
            path.unlink()
    for path in (folder / WORK / "memory").iterdir():
        if path.stem not in keep_memories:
            path.unlink()
    shutil.rmtree(scratch, ignore_errors=True)
    return findings


def _keep_edited_card(folder: Path) -> Iterator[Finding]:
    if not (folder / CARD).exists():
        return
    old = (folder / CARD).read_bytes()
    text = old.decode(errors="replace")
    body = text[: -len(CARD_MARK.format(digest("")))]
    if text != body + CARD_MARK.format(digest(body)):
        name = f"README.edited-{digest(text)[:8]}.md"
        write_file(folder / name, old)
        message = f"{CARD} had been edited, and is kept as {name}; put lasting text under [card] in recipe.toml"
        yield Finding("card-edited", message, "warning", paths=(name,))
