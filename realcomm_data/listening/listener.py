"""Sharing out the listening among workers, and remembering what they found."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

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
        self._asked: list[Batch] = []
        self._batches: dict[str, Batch] = {}

    def __enter__(self) -> Self:
        self.workspace.left_in_hand([])
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        """If a worker died, say what was being read."""
        if isinstance(error, DataError) and error.findings[0].code == "worker-died":
            (finding,) = error.findings
            if suspects := self.workspace.left_in_hand({c.file: None for batch in self._asked for c in batch.clips}):
                message = f"{finding.message}. Being read: {some(suspects)}"
                error.findings = [replace(finding, message=message, paths=tuple(suspects))]

    def hear(self, parts: Sequence[Sequence[Clip]], description: str) -> Iterator[list[Record]]:
        """For each part, a record for each clip, with its `batch`. The next part is begun meanwhile."""
        places = [list(_batched(clips)) for clips in parts]
        batches = [
            Batch(tuple(clips[i] for i in place), self.workspace, self.library)
            for clips, own in zip(parts, places, strict=True)
            for place in own
        ]
        self._asked += batches
        answers = zip(batches, self.workers.map(hear, batches, description, lambda b: len(b.clips)), strict=True)
        for own in places:
            records: dict[int, Record] = {}
            for place, (batch, (key, heard)) in zip(own, answers, strict=False):
                self._batches[key] = batch
                self.used_keys.add(key)
                for index, record in zip(place, heard, strict=True):
                    records[index] = record
                    record["batch"] = key
            yield [records[index] for index in range(len(records))]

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
            self.workspace.remember(key, found)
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
        Listener(workers, Workspace(Path(folder).absolute())) as listener,
    ):
        yield listener


def _batched(clips: Sequence[Clip]) -> Iterator[list[int]]:
    by_file: dict[object, list[int]] = defaultdict(list)
    for index, clip in enumerate(clips):
        by_file[clip.place].append(index)
    by_lane: dict[str, list[list[int]]] = defaultdict(lambda: [[]])
    for together in by_file.values():
        batches = by_lane[clips[together[0]].lane]
        if len(batches[-1]) >= (BATCH if clips[together[0]].is_call else BATCH // 2):
            batches.append([])
        batches[-1] += together
    return (batch for batches in by_lane.values() for batch in batches)
