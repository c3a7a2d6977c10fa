"""A worker's job: decode a batch of clips once, and measure, match and encode each on the way."""

import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG
from typing import IO, Any, NamedTuple

import numpy as np

from ..audio.containers import AudioError
from ..audio.decode import encode, mix_down
from ..audio.measure import is_silent, measure
from ..files import quick_digest, read_span, replacing
from ..findings import DataError, Finding
from ..randomness import digest
from .clips import Clip, Cut, Place, cut_clips
from .library import Library, open_library, pack
from .pairing import pair
from .workspace import Workspace

Record = dict[str, Any]
# Files up to this size are kept in memory from hashing to decoding.
HELD_BYTES = 2**20


class State(NamedTuple):
    size: int
    inode: int
    modified_ns: int
    changed_ns: int


@dataclass(frozen=True)
class Batch:
    clips: tuple[Clip, ...]
    workspace: Workspace
    library: Path | None = None
    need_audio: bool = False  # encode even though the measurements are known


def hear(batch: Batch) -> tuple[str, list[Record]]:
    """The batch's key, which is a digest of all that its result depends on, and a record for each clip."""
    space, library = batch.workspace, open_library(batch.library) if batch.library else None
    states = {clip.file: _state(clip.file) for clip in batch.clips}
    contents, held = _read({clip.place: state.size for clip in batch.clips if (state := states[clip.file])})
    key = digest(space.settings, [(contents.get(clip.place), *_request(clip, library)) for clip in batch.clips])
    if not batch.need_audio and (known := space.recall(key)) and _still_holds(known, library, space.fingerprints(key)):
        return key, known["records"]

    has_sources = not all(clip.is_call for clip in batch.clips)
    with ExitStack() as stack:

        def create(path: Path) -> IO[bytes]:
            return stack.enter_context(stack.enter_context(replacing(path)).open("wb"))

        audio = create(space.audio(key)) if space.keeps_audio else None
        prints = create(space.fingerprints(key)) if has_sources else None
        cuts, records = cut_clips(batch.clips, space.rate, held), []
        with space.trail() as mark:
            for clip in batch.clips:
                mark(clip.file)
                records.append(_record(next(cuts), clip, contents.get(clip.place), space, library, audio, prints))
        if changed := [file for file, state in states.items() if _state(file) != state]:
            raise changed_meanwhile(changed[0])
    # Only a search makes the result depend on sources other than the clips' own and their rivals.
    searched = library.digest if library and any(record.get("searched") for record in records) else None
    packed = quick_digest(space.fingerprints(key)) if has_sources else None
    space.remember(key, {"library": searched, "fingerprints": packed, "records": records})
    return key, records


def _still_holds(known: dict[str, Any], library: Library | None, fingerprints: Path) -> bool:
    if known["library"] not in (None, library and library.digest):
        return False
    return known["fingerprints"] == (quick_digest(fingerprints) if fingerprints.is_file() else None)


def changed_meanwhile(file: str) -> DataError:
    message = f"{file} changed while it was being read; run the command again once the file is complete"
    return DataError([Finding("audio-changed", message, paths=(file,))])


def _record(
    cut: Cut | AudioError,
    clip: Clip,
    content: str | None,
    space: Workspace,
    library: Library | None,
    audio: IO[bytes] | None,
    prints: IO[bytes] | None,
) -> Record:
    if isinstance(cut, AudioError):
        return {"fault": cut.code, "problem": cut.problem}
    record: Record = {"original_sample_rate": cut.original_rate, "original_codec": cut.original_codec}
    channel = clip.channel
    if library and clip.source is not None:
        channel, evidence = pair(cut.samples, space.rate, clip, library)
        record |= evidence
    if channel is None or cut.samples.shape[1] == 1:
        samples, record["channel"] = mix_down(cut.samples)
    else:
        samples, record["channel"] = np.ascontiguousarray(cut.samples[:, channel]), str(channel)
    if is_silent(samples):
        return {
            "fault": "audio-silent",
            "problem": "is silent; check the recorder and the channel, and record it again",
        }
    record |= measure(samples, space.rate)
    if prints and not clip.is_call:
        record["print_at"], record["print_size"] = prints.tell(), prints.write(pack(samples, space.rate))
    if audio:
        encoded = encode(samples, space.rate, space.format)
        checksum = quick_digest(encoded)
        # An input that is already exactly what would be stored needs no copy.
        at, size = (None, len(encoded)) if checksum == content else (audio.tell(), audio.write(encoded))
        record["stored"] = [at, size, checksum]
    return record


def _request(clip: Clip, library: Library | None) -> tuple[object, ...]:
    compared = [library.entries[i].digest for i in (clip.source, *clip.rivals) if i is not None] if library else []
    return clip.start, clip.end, clip.channel, clip.span, clip.is_call, compared


def _state(file: str) -> State | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    state = State(status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
    return state if S_ISREG(status.st_mode) else None


def _read(sizes: dict[Place, int]) -> tuple[dict[Place, str], dict[Place, bytes]]:
    """Each readable input's digest, and the small ones' bytes. A replaced file can keep its size and time."""
    contents, held = {}, {}
    for place, size in sizes.items():
        file, span = place
        with suppress(OSError):
            if span or size <= HELD_BYTES:
                held[place] = read_span(file, *(span or (0, size)))
            contents[place] = quick_digest(held.get(place, file))
    return contents, held
