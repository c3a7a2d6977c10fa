"""Sharing out the listening among workers, and remembering what they found."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ..files import write_file
from ..findings import DataError, some
from ..parallel import Workers
from ..randomness import digest
from .batch import Batch, Record, changed_meanwhile, hear
from .clips import Clip
from .library import Entry, save_library
from .twins import Search, search
from .workspace import Workspace

BATCH = 96


class Listener:
    def __init__(self, workers: Workers, workspace: Workspace) -> None:
        self.workers, self.workspace = workers, workspace
        self.used_keys: set[str] = set()
        self.entries: list[Entry] = []
        self.library: Path | None = None
        self._batches: dict[str, Batch] = {}

    def hear(self, clips: Sequence[Clip], lanes: Sequence[str], description: str) -> list[Record]:
        """A record for each clip, with its `batch`. New clips in one lane leave other lanes' batches as they were."""
        places = list(_batched(clips, lanes))
        batches = [Batch(tuple(clips[i] for i in place), self.workspace, self.library) for place in places]
        records: list[Record] = [{} for _ in clips]
        self.workspace.left_in_hand([])
        try:
            answers = list(self.workers.map(hear, batches, description, lambda batch: len(batch.clips)))
        except DataError as error:
            if suspects := self.workspace.left_in_hand({clip.file: None for clip in clips}):
                (finding,) = error.findings
                message = f"{finding.message}. Being read: {some(suspects)}"
                error.findings = [replace(finding, message=message, paths=finding.paths or tuple(suspects))]
            raise
        for place, batch, (key, heard) in zip(places, batches, answers, strict=True):
            self._batches[key] = batch
            self.used_keys.add(key)
            for index, record in zip(place, heard, strict=True):
                records[index] = record
                record["batch"] = key
        return records

    def learn(self, sources: Sequence[Record]) -> None:
        """Make these the sources that calls are compared with. Identical ones share an entry."""
        entries = {
            r["audio_digest"]: (str(self.workspace.fingerprints(r["batch"])), r["print_at"], r["print_size"])
            for r in sources
            if "fault" not in r
        }
        self.entries = [Entry(name, *place) for name, place in sorted(entries.items())]
        self.library = save_library(self.workspace.scratch, self.entries) if entries else None

    def keep_only(self, digests: Collection[str]) -> None:
        self.entries = [entry for entry in self.entries if entry.digest in digests]
        self.library = save_library(self.workspace.scratch, self.entries)

    def alike(self) -> dict[tuple[int, int], float]:
        """The likeness of each pair of entries that sound alike."""
        key = digest(self.workspace.settings, "alike", [entry.digest for entry in self.entries])
        self.used_keys.add(key)
        if (found := self.workspace.recall(key)) is None:
            found = []
            if self.library:
                numbered = list(enumerate(self.entries))
                tasks = [
                    Search(self.library, numbered[at : at + BATCH // 2]) for at in range(0, len(numbered), BATCH // 2)
                ]
                answers = self.workers.map(search, tasks, "Searching for twins", lambda t: len(t.queries), "source")
                found = [pair for answer in answers for pair in answer]
            write_file(self.workspace.memory(key), json.dumps(found))
        return {(min(a, b), max(a, b)): likeness for a, b, likeness in sorted(found, key=lambda pair: pair[2])}

    def holds_audio(self, keys: Iterable[str]) -> bool:
        """Whether most of these batches were encoded, and not merely remembered."""
        held = [self.workspace.audio(key).exists() for key in keys]
        return sum(held) > len(held) / 2

    def encode_again(self, keys: Collection[str]) -> None:
        """Bring back the encoded audio of batches that were only remembered."""
        lost = [key for key in sorted(keys) if not self.workspace.audio(key).exists()]
        batches = [replace(self._batches[key], need_audio=True) for key in lost]
        answers = self.workers.map(hear, batches, "Encoding", lambda batch: len(batch.clips))
        for key, batch, (new_key, _) in zip(lost, batches, answers, strict=True):
            if new_key != key:
                raise changed_meanwhile(f"{batch.clips[0].file}, or a file listed after it,")


@contextmanager
def passing_listener(jobs: int | None, scheduler: str | None = None, beside: Path | None = None) -> Iterator[Listener]:
    """A listener that keeps nothing. On a cluster it works `beside` the data, where every worker can reach."""
    with (
        TemporaryDirectory(
            prefix=".realcomm-", dir=beside if scheduler else None, ignore_cleanup_errors=True
        ) as folder,
        Workers(jobs, scheduler) as workers,
    ):
        yield Listener(workers, Workspace(Path(folder).absolute()))


def _batched(clips: Sequence[Clip], lanes: Sequence[str]) -> Iterator[list[int]]:
    by_file: dict[object, list[int]] = defaultdict(list)
    for index, clip in enumerate(clips):
        by_file[clip.file, clip.span].append(index)
    by_lane: dict[str, list[list[int]]] = defaultdict(lambda: [[]])
    for together in by_file.values():
        batches = by_lane[lanes[together[0]]]
        if len(batches[-1]) >= (BATCH if clips[together[0]].is_call else BATCH // 2):
            batches.append([])
        batches[-1] += together
    return (batch for batches in by_lane.values() for batch in batches)
