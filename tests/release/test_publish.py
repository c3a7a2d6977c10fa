import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hub_stand_in import TOKEN, Refusal, Repo, stand_in  # noqa: F401
from huggingface_hub import constants, snapshot_download
from releases import changed, flip_a_byte, stock_rows

import realcomm_data as rc
from realcomm_data.release.manifest import read_manifest, read_rows
from realcomm_data.release.verify import verify_release

NAME = "lab/calls"


@pytest.fixture(scope="module")
def versions(release, tmp_path_factory):
    """Two small releases. The second has lost one of the first's shards and gained two."""
    manifest, folder = read_manifest(release), tmp_path_factory.mktemp("versions")
    calls, train = manifest.select("call", "test"), manifest.select("digital", "train")
    common = [*manifest.select("digital", "test"), *train, calls[0]]
    return (
        changed(release, folder / "v1", [*common, calls[1]].__contains__),
        changed(release, folder / "v2", [*common, *calls[2:4]].__contains__),
    )


def held(repo):
    return {path: data for path, data in repo.files().items() if path != ".gitattributes"}


def on_disk(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_version_stays_readable_and_only_changes_are_sent(hub, versions):
    rc.publish_release(versions[0], NAME, tag="v1")
    assert hub.repos[NAME].private
    hub.events.clear()
    rc.publish_release(versions[1], NAME, tag="v2")
    assert hub.events == ["upload", "upload", "commit", "tag"]
    assert held(hub.repos[NAME]) == on_disk(versions[1])
    for tag, folder in zip(("v1", "v2"), versions, strict=True):
        local, remote = rc.load(folder, split="test"), rc.load(NAME, split="test", revision=tag)
        assert remote.metadata.equals(local.metadata)
        assert all(np.array_equal(a["audio"], b["audio"]) for a, b in zip(local, remote, strict=True))
        assert [row["audio"]["bytes"] for row in stock_rows(NAME, "call", "test", revision=tag)] == list(local.files())


def test_commands_take_a_pinned_repo(hub, versions, cli, tmp_path):
    for tag, folder in zip(("v1", "v2"), versions, strict=True):
        rc.publish_release(folder, NAME, tag=tag)
    rc.score(f"{NAME}@v1", lambda batch: batch.std(axis=1), scores := tmp_path / "scores.txt")
    options = [scores, "--resamples", 0, "--html", tmp_path / "page.html", "--json"]
    remote = cli("evaluate", f"{NAME}@v1", *options).json
    assert remote["written"] == [str(tmp_path / "page.html")]
    assert remote["results"] == cli("evaluate", versions[0], *options).json["results"]
    assert cli("evaluate", f"{NAME}@v2", scores).exit_code == 1
    with pytest.raises(rc.UsageError, match="keep one"):
        rc.load(f"{NAME}@v1", split="test", revision="v2")


def test_a_tag_never_moves_and_repeating_changes_nothing(hub, versions):
    first = rc.publish_release(versions[0], NAME, tag="v1")
    rc.publish_release(versions[1], NAME)
    hub.events.clear()
    with pytest.raises(rc.DataError, match="a tag never moves"):
        rc.publish_release(versions[1], NAME, tag="v1")
    assert rc.publish_release(versions[0], NAME, tag="v1").commit == first.commit
    rc.publish_release(versions[1], NAME)
    assert hub.events == []


@pytest.mark.parametrize("step", ["/blobs/", "/commit/", "/tag/"])
def test_an_interruption_leaves_a_whole_version_and_resumes(hub, versions, cli, step):
    rc.publish_release(versions[0], NAME, tag="v1")
    hub.events.clear()

    def fail(method, path):
        if step in path and "upload" in hub.events:
            raise Refusal(400, "", f"broke off for {TOKEN}")

    hub.before = fail
    failed = cli("publish", versions[1], NAME, "--tag", "v2")
    assert failed.exit_code == 1
    assert "run the command again" in failed.output
    assert TOKEN not in failed.output
    assert held(hub.repos[NAME]) == on_disk(versions[step == "/tag/"])
    hub.before = lambda *_: None
    assert cli("publish", versions[1], NAME, "--tag", "v2").exit_code == 0
    assert hub.events == ["upload", "upload", "commit", "tag"]


@pytest.mark.extended
def test_a_killed_process_resumes(hub, versions):
    rc.publish_release(versions[0], NAME, tag="v1")
    hub.events.clear()
    words = [sys.executable, "-c", "from realcomm_data.cli import main; main()", "publish", versions[1], NAME]

    def kill(method, path):
        if "/blobs/" in path and hub.events:
            process.kill()
            process.wait()
            raise Refusal(400, "", "nobody is listening")

    hub.before = kill
    process = subprocess.Popen(words)
    assert process.wait() != 0
    assert held(hub.repos[NAME]) == on_disk(versions[0])
    hub.before = lambda *_: None
    subprocess.run(words, check=True)
    assert hub.events == ["upload", "upload", "commit"]
    assert held(hub.repos[NAME]) == on_disk(versions[1])


def test_a_commit_by_someone_else_is_not_overwritten(hub, versions):
    rc.publish_release(versions[0], NAME)
    repo = hub.repos[NAME]
    hub.before = lambda _, path: "/commit/" in path and repo.commit(repo.files() | {"notes.txt": b"theirs"})
    with pytest.raises(rc.DataError, match="A commit has happened since"):
        rc.publish_release(versions[1], NAME)
    hub.before = lambda *_: None
    rc.publish_release(versions[1], NAME)
    assert held(repo) == on_disk(versions[1]) | {"notes.txt": b"theirs"}


def test_the_gate_comes_first_and_going_public_last(hub, versions, monkeypatch):
    rc.publish_release(versions[0], NAME, tag="v1", gated=True, public=True)
    assert list(dict.fromkeys(hub.events)) == ["create", "gate", "upload", "commit", "tag", "public"]
    hub.events.clear()
    with pytest.raises(rc.UsageError, match="is public; pass --public"):
        rc.publish_release(versions[1], NAME)
    assert hub.events == []
    assert rc.publish_release(versions[1], NAME, public=True).gated
    assert hub.repos[NAME].gated == "manual"
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(rc.DataError, match="is gated; ask for access"):
        rc.load(NAME, split="test")


def test_only_the_releases_own_files_are_sent(hub, versions, tmp_path):
    folder = changed(versions[0], tmp_path / "release")
    own = on_disk(folder)
    (folder / "data/13800138000.m4a").write_bytes(b"private")
    rc.publish_release(folder, NAME)
    assert held(hub.repos[NAME]) == own


def test_an_unfit_release_never_reaches_the_hub(hub, versions, tmp_path, monkeypatch):
    with pytest.raises(rc.DataError, match="has no licence"):
        rc.publish_release(changed(versions[0], tmp_path / "bare", license=""), NAME)
    folder = changed(versions[0], tmp_path / "damaged")
    flip_a_byte(next(folder.glob("data/*")))
    with pytest.raises(rc.DataError, match="checksum"):
        rc.publish_release(folder, NAME)
    with pytest.raises(rc.UsageError, match="use a version"):
        rc.publish_release(versions[0], NAME, tag="my tag")
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(rc.DataError, match="hf auth login"):
        rc.publish_release(versions[0], NAME)
    assert hub.events == []


def test_another_datasets_card_is_not_overwritten(hub, versions):
    repo = hub.repos[NAME] = Repo()
    repo.commit({"README.md": b"---\nlicense: mit\n---\n# Our birdsong\n"})
    with pytest.raises(rc.UsageError, match="of its own"):
        rc.publish_release(versions[0], NAME)
    repo.commit({"README.md": b"---\nlicense: mit\n---\n"})
    rc.publish_release(versions[0], NAME)
    assert held(repo) == on_disk(versions[0])


def test_a_benchmark_carries_no_other_split_now_or_in_its_history(hub, versions):
    rc.publish_release(versions[0], NAME, benchmark_only=True)
    copy = snapshot_download(NAME, repo_type="dataset")
    assert verify_release(copy) == []
    assert read_rows(copy).equals(read_rows(versions[0]).query("split == 'test'").reset_index(drop=True))
    assert not any("train" in path for path in hub.repos[NAME].files())
    card = hub.repos[NAME].files()["README.md"].decode()
    assert "| test |" in card
    assert "| train |" not in card
    with pytest.raises(rc.UsageError, match="holds the test split alone"):
        rc.publish_release(versions[0], NAME)
    rc.publish_release(versions[0], NAME, benchmark_only=False)
    hub.repos[NAME].commit({})
    with pytest.raises(rc.DataError, match="train rows in its history"):
        rc.publish_release(versions[0], NAME, benchmark_only=True)


def test_a_benchmark_card_gives_no_figure_of_absent_rows_as_its_own(hub, versions, tmp_path):
    folder = shutil.copytree(versions[0], tmp_path / "whole")
    audit = {"warnings": {"coverage": 3}, "left_out": {"audio-silent": 2}, "notes": ["splits share 4 text values."]}
    manifest = read_manifest(folder)
    (folder / "release.json").write_text(replace(manifest, audit=manifest.audit | audit).to_json(), "utf-8")
    rc.publish_release(folder, NAME, benchmark_only=True)
    card = hub.repos[NAME].files()["README.md"].decode()
    lines = [line for line in card.splitlines() if any(word in line for word in ("coverage", "audio-silent", "4 text"))]
    assert ["larger release" in line for line in lines] == [True] * 3
    assert manifest.audit["shortcuts"]
    assert "Shortcuts" not in card
    again = rc.publish_release(snapshot_download(NAME, repo_type="dataset"), NAME, benchmark_only=True)
    assert set(again.files["action"]) == {"keep"}


def test_a_dry_run_lists_and_changes_nothing(hub, versions, cli, monkeypatch):
    listed = cli("publish", versions[0], NAME, "--dry-run", "--gated", "--public")
    assert all(path in listed.stdout for path in on_disk(versions[0]))
    assert hub.events == []
    rc.publish_release(versions[0], NAME)
    hub.events.clear()
    files = cli("publish", versions[1], NAME, "--dry-run", "--json").json["files"]
    assert [file["path"] for file in files if file["action"] == "delete"] == [
        *on_disk(versions[0]).keys() - on_disk(versions[1]).keys()
    ]
    assert hub.events == []
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert [finding.code for finding in rc.publish_release(versions[0], NAME, dry_run=True).findings] == [
        "hub-unreachable"
    ]


def test_load_downloads_only_what_it_reads_and_then_works_offline(hub, versions, monkeypatch):
    rc.publish_release(versions[1], NAME, tag="v2")
    shard = read_manifest(versions[1]).select("call", "test")[1]
    calls = rc.load(NAME, split="test", revision="v2", condition=shard.condition)
    assert [path for path, _, whole in hub.served if whole] == ["release.json"]
    assert sum(size for path, size, _ in hub.served if path == shard.path) < shard.bytes
    audio = calls.download()[0]["audio"]
    assert [path for path, _, whole in hub.served if whole] == ["release.json", shard.path]
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    calls = rc.load(NAME, split="test", revision="v2")
    assert np.array_equal(calls.filter(condition=shard.condition)[0]["audio"], audio)
    with pytest.raises(rc.DataError, match="cannot be reached"):
        calls[0]


def test_what_load_cannot_use_is_named(hub, versions):
    with pytest.raises(rc.UsageError, match="no folder or Hub dataset"):
        rc.load(NAME)
    repo = hub.repos[NAME] = Repo()
    with pytest.raises(rc.UsageError, match="realcomm ingest"):
        rc.load(NAME)
    with pytest.raises(rc.UsageError, match='no revision "v9"'):
        rc.load(NAME, revision="v9")
    files = on_disk(versions[0])
    manifest = json.loads(files["release.json"])
    manifest["shards"][0]["sha256"] = "0" * 64
    repo.commit(files | {"release.json": json.dumps(manifest).encode()})
    with pytest.raises(rc.DataError, match="checksum"):
        rc.load(NAME, "all", "all")[0]
