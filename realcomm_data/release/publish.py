"""`publish_release`: one atomic commit on the Hugging Face Hub, private unless asked."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from huggingface_hub import CommitOperationAdd, CommitOperationDelete
from huggingface_hub.errors import HfHubHTTPError

from ..files import PathLike
from ..findings import DataError, Finding, Result, UsageError, count, some, stop_on_errors
from ..hub_errors import explaining_hub_errors
from .card import render_card
from .loader import REPO_ID
from .manifest import CARD, MANIFEST, Manifest, read_manifest, read_rows
from .repo import Repo, RepoFiles, is_same
from .shards import SHARD_PATH
from .verify import verify_release

TAG = re.compile(r"(?!.*\.\.|.*\.lock$|.*\.$)\w[\w.+-]{0,99}", re.ASCII)
BENCHMARK_NOTE = (
    "Only the test split is published here. It is taken from a larger release, whose splits were checked against "
    "each other. For the warnings and shortcuts of these rows alone, run realcomm audit on them."
)
RESUME = "run the command again: the published version is whole, and finished uploads are kept"


@dataclass(kw_only=True)
class Publication(Result):
    files: pd.DataFrame  # path, action (upload, keep or delete) and bytes
    url: str
    tag: str | None
    public: bool
    gated: bool
    commit: str | None = None  # None after a dry run


def publish_release(
    release: PathLike,
    repo_id: str,
    *,
    tag: str | None = None,
    public: bool = False,
    gated: bool = False,
    benchmark_only: bool | None = None,
    dry_run: bool = False,
) -> Publication:
    """Verify a release, and make the dataset repo `repo_id` hold it. The token is the Hub client's.

    public: make the repo public once all else is done. Without it, a repo that is already public is refused.
    gated: require manual approval of each user, before anything is uploaded.
    benchmark_only: send the test split alone. False allows train and dev into a repo that holds test alone.
    dry_run: make every check, list the files, and change nothing.
    """
    folder = Path(release).expanduser()
    if not REPO_ID.fullmatch(repo_id):
        raise UsageError(f'"{repo_id}" is not a Hub repo id; write it as org/name')
    if tag is not None and (not TAG.fullmatch(tag) or tag == "main"):
        raise UsageError(f'the tag is "{tag}"; use a version such as v1.0')
    manifest = read_manifest(folder)
    if not manifest.recipe["license"]:
        remedy = 'set license in the corpus\'s recipe.toml, such as license = "cc-by-4.0", and build again'
        raise DataError.of("no-license", f"{folder} has no licence; {remedy}")
    findings = verify_release(folder)
    stop_on_errors(findings)
    contents = _contents(folder, manifest, bool(benchmark_only))

    repo = Repo(repo_id)
    try:
        with explaining_hub_errors(repo_id):
            repo.look()
    except DataError as error:
        if not (dry_run and error.findings[0].code == "hub-unreachable"):
            raise
        message = f"the Hub cannot be reached, so {repo_id} was not checked and is taken to be new"
        findings.append(Finding("hub-unreachable", message, "warning"))

    with explaining_hub_errors(repo_id, then=RESUME):
        if not (repo.exists or dry_run):
            repo.create()
        if repo.public and not public:
            raise UsageError(f"{repo_id} is public; pass --public to publish there, or name a private repo")
        findings += _check_contents(repo, contents, benchmark_only, public)
        tagged = tag in repo.tags
        files = _changes(repo.files(tag if tagged else repo.head), contents, manifest)
        if tagged and (files["action"] != "keep").any():
            message = f"{repo_id} already has the tag {tag}, with other contents, and a tag never moves; use a new one"
            raise DataError.of("tag-exists", message)
        result = Publication(
            findings=findings, files=files, url=repo.url, tag=tag, public=public, gated=gated or repo.gated
        )
        if dry_run:
            return result
        if gated:
            repo.gate()
        result.commit = repo.commit_of(tag) if tag and tagged else _commit(repo, files, contents, tag)
        if tag and not tagged:
            repo.tag(tag, result.commit)
        if public and not repo.public:
            repo.make_public()
    return result


def _contents(folder: Path, manifest: Manifest, benchmark_only: bool) -> dict[str, Path | bytes]:
    if not benchmark_only or manifest.splits() == ["test"]:
        texts = {name: (folder / name).read_bytes() for name in (CARD, MANIFEST)}
    elif "test" in manifest.splits():
        manifest = _benchmark(manifest)
        card = render_card(manifest, read_rows(folder, manifest.shards))
        texts = {CARD: card.encode(), MANIFEST: manifest.to_json().encode()}
    else:
        raise UsageError(f"{folder} has no test split, so it holds no benchmark; leave out --benchmark-only")
    return {**texts, **{shard.path: folder / shard.path for shard in manifest.shards}}


def _benchmark(whole: Manifest) -> Manifest:
    """The test split. The audit's figures count other rows too, so each is dropped or said to be the whole's."""
    notes = [BENCHMARK_NOTE, *(f"In the larger release: {note}" for note in whole.audit.get("notes", []))]
    for key, title in {"warnings": "Warnings in", "left_out": "Rows left out of"}.items():
        if counts := whole.audit.get(key):
            notes.append(f"{title} the larger release: {', '.join(f'{name} ({n:,})' for name, n in counts.items())}.")
    audit = {"errors": whole.audit.get("errors", 0), "warnings": {}, "left_out": {}, "notes": notes, "shortcuts": []}
    # The recipe's pairs of sources may name rows that stay behind.
    recipe = whole.recipe | {"audit": whole.recipe["audit"] | {"distinct": []}}
    return Manifest(recipe, whole.select("all", "test"), audit)


def _check_contents(
    repo: Repo, contents: dict[str, Path | bytes], benchmark_only: bool | None, public: bool
) -> list[Finding]:
    """Refuse to overwrite another dataset's card, or to give away rows that were held back."""
    present = repo.files(repo.head)
    if MANIFEST not in present and CARD in present and repo.card_text():
        raise UsageError(f"{repo.id} has a {CARD} of its own and no release; name a new or empty repo")
    if benchmark_only is None and _splits(present) == {"test"} and _splits(contents) != {"test"}:
        remedy = "pass --benchmark-only to keep it so, or --all-splits to add the rest"
        raise UsageError(f"{repo.id} holds the test split alone; {remedy}")
    opening = public and not repo.public
    if not (benchmark_only or opening):
        return []
    past = repo.every_path()
    if benchmark_only and (held_back := sorted(_splits(past) - {"test"})):
        message = f"{repo.id} has {' and '.join(held_back)} rows in its history, where they stay readable"
        raise DataError.of("leak-history", f"{message}; publish the benchmark to a new repo")
    if opening and (others := sorted(past - {*contents, ".gitattributes"})):
        message = f"{repo.id}: {count(len(others), 'other file')}, now or in its history, can be read once it is public"
        return [Finding("history", f"{message}: {some(others, 2)}", "warning", paths=tuple(others))]
    return []


def _splits(paths: Iterable[str]) -> set[str]:
    return {shard[2] for path in paths if (shard := SHARD_PATH.fullmatch(path))}


def _changes(present: RepoFiles, contents: dict[str, Path | bytes], manifest: Manifest) -> pd.DataFrame:
    shards = {shard.path: shard for shard in manifest.shards}
    changes = []
    for path, content in contents.items():
        size, checksum = (
            (len(content), hashlib.sha256(content).hexdigest())
            if isinstance(content, bytes)
            else (shards[path].bytes, shards[path].sha256)
        )
        changes.append(
            (path, "keep" if path in present and is_same(present[path], content, checksum) else "upload", size)
        )
    stale = [file for path, file in present.items() if SHARD_PATH.fullmatch(path) and path not in contents]
    changes += [(file.path, "delete", file.size) for file in stale]
    return pd.DataFrame(changes, columns=["path", "action", "bytes"])


def _commit(repo: Repo, files: pd.DataFrame, contents: dict[str, Path | bytes], tag: str | None) -> str:
    operations = [
        CommitOperationAdd(path, contents[path]) if action == "upload" else CommitOperationDelete(path)
        for path, action in zip(files["path"], files["action"], strict=True)
        if action != "keep"
    ]
    try:
        return repo.commit(operations, f"Publish {tag or 'the release'}")
    except HfHubHTTPError:
        raise
    except RuntimeError as error:  # How the client reports an upload that broke off.
        raise DataError.of("hub-failed", f"{repo.id}: an upload failed; {RESUME}") from error
    except ValueError as error:  # How it reports a card that the Hub rejects, as for an unknown licence id.
        raise DataError.of(
            "hub-failed", f"{repo.id}: {' '.join(str(error).split())}; correct it and build again"
        ) from error
