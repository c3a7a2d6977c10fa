"""A dataset repo on the Hub, as far as publishing needs it."""

import hashlib
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import CommitOperation, HfApi, RepoFile
from huggingface_hub.errors import GatedRepoError, RemoteEntryNotFoundError, RepositoryNotFoundError

from ..findings import DataError
from .manifest import CARD

RepoFiles = dict[str, RepoFile]
DATASET = "dataset"


class Repo:
    """Until `look` or `create` finds it, a repo is empty and private."""

    def __init__(self, repo_id: str) -> None:
        self._api = HfApi(library_name="realcomm-data")
        self.id, self.url = repo_id, f"{self._api.endpoint}/datasets/{repo_id}"
        self.exists = self.public = self.gated = False
        self.head: str | None = None
        self.tags: list[str] = []
        self._branches: list[str] = []
        self._files: dict[str | None, RepoFiles] = {None: {}}

    def look(self) -> None:
        try:
            self._read_state()
        except GatedRepoError:
            raise
        except RepositoryNotFoundError:
            pass

    def create(self) -> None:
        # If someone has just made it, this does not make it private, so the state is read back.
        self._api.create_repo(self.id, repo_type=DATASET, private=True, exist_ok=True)
        self._read_state()

    def files(self, revision: str | None) -> RepoFiles:
        if revision not in self._files:
            tree = self._api.list_repo_tree(self.id, recursive=True, revision=revision, repo_type=DATASET)
            try:
                self._files[revision] = {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}
            except RemoteEntryNotFoundError:  # A commit with no files has no top folder.
                self._files[revision] = {}
        return self._files[revision]

    def every_path(self) -> set[str]:
        """Deleted files stay in a repo's history: these are the files of every commit of a branch or tag."""
        commits = {
            commit.commit_id
            for name in self._branches + self.tags
            for commit in self._api.list_repo_commits(self.id, repo_type=DATASET, revision=name)
        }
        return {path for commit in commits for path in self.files(commit)}

    def card_text(self) -> str:
        """The card below its YAML. That of a repo made on the website has none."""
        with tempfile.TemporaryDirectory() as cache:
            path = self._api.hf_hub_download(self.id, CARD, repo_type=DATASET, revision=self.head, cache_dir=cache)
            return re.sub(r"(?s)\A\s*---.*?\n---", "", Path(path).read_text("utf-8", "replace")).strip()

    def gate(self) -> None:
        self._api.update_repo_settings(self.id, repo_type=DATASET, gated="manual")
        if self._api.dataset_info(self.id).gated != "manual":
            message = f"{self.id}: the Hub did not turn on manual approval, so nothing was sent; set it on the Hub"
            raise DataError.of("hub-failed", message)

    def commit(self, operations: Sequence[CommitOperation], message: str) -> str:
        """All of the operations or none, and none if someone else has committed since `look`."""
        if self.head and not operations:
            return self.head
        return self._api.create_commit(
            self.id, operations, commit_message=message, repo_type=DATASET, parent_commit=self.head
        ).oid

    def commit_of(self, tag: str) -> str | None:
        return self._api.dataset_info(self.id, revision=tag).sha

    def tag(self, name: str, commit: str | None) -> None:
        self._api.create_tag(self.id, tag=name, revision=commit, repo_type=DATASET)

    def make_public(self) -> None:
        self._api.update_repo_settings(self.id, repo_type=DATASET, private=False)

    def _read_state(self) -> None:
        info, refs = self._api.dataset_info(self.id), self._api.list_repo_refs(self.id, repo_type=DATASET)
        self.exists, self.head, self.public, self.gated = True, info.sha, not info.private, bool(info.gated)
        self.tags, self._branches = [tag.name for tag in refs.tags], [branch.name for branch in refs.branches]


def is_same(remote: RepoFile, content: Path | bytes, sha256: str) -> bool:
    """A large file is known by its SHA-256, and a small one by Git's hash."""
    if remote.lfs:
        return remote.lfs.sha256 == sha256
    data = content if isinstance(content, bytes) else content.read_bytes()
    return remote.blob_id == hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
