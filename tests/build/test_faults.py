"""Real processes, stopped and starved at bad moments."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from factory import add_to_recipe, edit_rows, release_files, voice, write_audio

import realcomm_data as rc
from realcomm_data.build import release as building
from realcomm_data.build import sharding
from realcomm_data.files import exclusive
from realcomm_data.listening import batch
from realcomm_data.parallel import Workers
from realcomm_data.release.verify import verify_release

REALCOMM = Path(sys.executable).with_name("realcomm")


def start(*words, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    return subprocess.Popen([REALCOMM, *map(str, words)], **pipes, **options)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def ending(process):
    """The exit status and output. Reading to the end shows that no worker outlives the command."""
    output = process.communicate(timeout=120)[0]
    assert "Traceback" not in output, output
    return process.returncode, output


def test_a_build_stopped_at_any_rename_leaves_a_whole_release(mini, tmp_path, monkeypatch):
    rc.build_release(mini, old := tmp_path / "old", jobs=1)
    edit_rows(mini, "calls", {0: {"review": "drop"}})
    rc.build_release(mini, tmp_path / "new", jobs=1)
    replace, seen = Path.replace, set()
    for allowed in range(100):
        out, left = shutil.copytree(old, tmp_path / str(allowed)), iter(range(allowed))

        def stopping(path, target, left=left):
            if next(left, None) is None:
                raise KeyboardInterrupt
            return replace(path, target)

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(Path, "replace", stopping)
            rc.build_release(mini, out, jobs=1)
            break
        seen.add(len(list(rc.load(out, split="train"))))
        rc.build_release(mini, out, jobs=1)
        assert release_files(out) == release_files(tmp_path / "new")
    assert allowed > 4
    assert seen == {4}


@pytest.mark.extended
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_build_signalled_at_random_resumes_to_the_same_bytes(small_corpus, small_release, tmp_path, how):
    moments = random.Random(how)
    for _ in range(3):
        process = start("build", small_corpus, "--out", tmp_path, "--jobs", 2)
        wait_for((tmp_path / ".build").exists)
        time.sleep(moments.uniform(0.3, 1.5))
        with suppress(ProcessLookupError):
            (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        assert ending(process)[0] in (0, 130, -how)
    assert ending(start("build", small_corpus, "--out", tmp_path))[0] == 0
    assert release_files(tmp_path) == release_files(small_release)


@pytest.mark.extended
def test_a_crashed_decoder_is_named(small_corpus, tmp_path):
    psutil = pytest.importorskip("psutil")
    process = start("build", small_corpus, "--out", tmp_path, "--jobs", 2, "--json")
    wait_for(lambda: len(list(tmp_path.glob(".build/memory/*"))) > 10)
    for child in psutil.Process(process.pid).children(recursive=True):
        if child.ppid() != process.pid:
            child.kill()
    status, output = ending(process)
    assert (status, json.loads(output[output.index("{") :])["findings"][0]["code"]) == (1, "worker-died")


def test_a_full_disk_keeps_the_old_release(mini, tmp_path):
    rc.build_release(mini, out := tmp_path / "out", jobs=1)
    add_to_recipe(mini, '[audio]\nformat = "wav"')
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))  # noqa: E731
    status, output = ending(start("build", mini, "--out", out, "--jobs", 2, preexec_fn=limit))
    assert (status, "File too large" in output, verify_release(out)) == (1, True, [])


def test_a_second_build_on_one_folder_is_refused(mini, tmp_path):
    with exclusive(tmp_path / "out/.build"), pytest.raises(rc.DataError, match="another realcomm command"):
        rc.build_release(mini, tmp_path / "out", jobs=1)
    assert rc.build_release(mini, tmp_path / "out", jobs=1).ok


def test_a_read_only_corpus_builds_with_a_warning(mini, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr(building, "save_splits", refuse)
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert "splits-unsaved" in [finding.code for finding in rc.build_release(mini, tmp_path / "out", jobs=1).findings]


def test_a_file_changed_during_a_build_stops_it(mini, tmp_path, monkeypatch):
    measure = batch.measure
    monkeypatch.setattr(
        batch, "measure", lambda *clip: (write_audio(mini / "digital/s00.wav", voice(90)), measure(*clip))[1]
    )
    with pytest.raises(rc.DataError, match=r"s00\.wav changed"):
        rc.build_release(mini, tmp_path / "out", jobs=1)


def test_damaged_work_never_reaches_a_shard(mini, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, suppress(ZeroDivisionError):
        patch.setattr(sharding, "write_planned", lambda _: 1 / 0)
        rc.build_release(mini, tmp_path / "out", jobs=1)
    for path in tmp_path.glob("out/.build/scratch/*.audio"):
        path.write_bytes(bytes(path.stat().st_size))
    with pytest.raises(rc.DataError, match="damaged work"):
        rc.build_release(mini, tmp_path / "out", jobs=1)
    rc.build_release(mini, tmp_path / "out", jobs=1)
    assert rc.run_audit(tmp_path / "out", jobs=1).ok


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(bytes(path.stat().st_size))])
def test_lost_fingerprints_are_made_again(mini, tmp_path, damage):
    for out in ("damaged", "whole"):
        rc.build_release(mini, tmp_path / out, jobs=1)
    kept = list(tmp_path.glob("damaged/.build/memory/*.prints"))
    for path in kept:
        damage(path)
    for path in tmp_path.glob("damaged/.build/memory/*.result"):
        if path.with_suffix(".prints") not in kept:
            path.unlink()
    rc.build_release(mini, tmp_path / "damaged", jobs=1)
    assert kept
    assert release_files(tmp_path / "damaged") == release_files(tmp_path / "whole")


@pytest.mark.parametrize(("old", "new"), [('"level_dbfs": -', '"level_dbfs": -1'), ('"quick"', '"quack"')])
def test_an_altered_result_is_worked_out_again(mini, tmp_path, old, new):
    rc.build_release(mini, tmp_path / "out", jobs=1)
    whole = release_files(tmp_path / "out")
    altered = [path for path in tmp_path.glob("out/.build/memory/*.result") if old in path.read_text()]
    for path in altered:
        path.write_text(path.read_text().replace(old, new))
    rc.build_release(mini, tmp_path / "out", jobs=1)
    assert altered
    assert release_files(tmp_path / "out") == whole


@pytest.fixture
def cluster(tmp_path):
    """The address, and the processes: a scheduler and two workers."""
    distributed = pytest.importorskip("distributed")
    dask, address_file = REALCOMM.with_name("dask"), tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    roles = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    members = [
        subprocess.Popen([dask, *role, *local, "--scheduler-file", address_file], stderr=subprocess.DEVNULL)
        for role in roles
    ]
    try:
        with distributed.Client(scheduler_file=address_file) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, members
    finally:
        for member in members:
            member.kill()
            member.wait()


def building_on(address, corpus, out):
    process = start("build", corpus, "--out", out, "--scheduler", address)
    wait_for(lambda: len(list(out.glob(".build/memory/*"))) > 20)
    assert process.poll() is None
    return process


@pytest.mark.extended
def test_a_cluster_gives_the_same_bytes_though_a_worker_is_killed(cluster, small_corpus, small_release, tmp_path):
    (address, members), out = cluster, tmp_path / "out"
    process = building_on(address, small_corpus, out)
    members[1].kill()
    assert ending(process)[0] == 0
    assert release_files(out) == release_files(small_release)
    assert rc.run_audit(out, scheduler=address).pairs.equals(rc.run_audit(out).pairs)


@pytest.mark.extended
def test_a_lost_scheduler_is_an_error_and_the_build_resumes(cluster, small_corpus, small_release, tmp_path):
    (address, members), out = cluster, tmp_path / "out"
    process = building_on(address, small_corpus, out)
    members[0].kill()
    status, output = ending(process)
    assert (status, "[cluster-lost]" in output) == (1, True)
    rc.build_release(small_corpus, out)
    assert release_files(out) == release_files(small_release)


@pytest.mark.extended
def test_a_cluster_without_workers_is_not_waited_for(cluster, monkeypatch):
    address, members = cluster
    monkeypatch.setattr("realcomm_data.cluster.WORKERS_WITHIN_S", 1)
    with Workers(scheduler=address) as workers:
        for member in members[1:]:
            member.kill()
        with pytest.raises(rc.DataError, match="no workers"):
            list(workers.map(abs, [1], "Waiting"))


def test_a_wav_changed_between_listening_and_writing_stops_the_build(mini, tmp_path, monkeypatch):
    add_to_recipe(mini, '[audio]\nformat = "wav"')
    write = sharding.write_planned
    monkeypatch.setattr(
        sharding, "write_planned", lambda plan: (write_audio(mini / "digital/s00.wav", voice(90)), write(plan))[1]
    )
    with pytest.raises(rc.DataError, match=r"s00\.wav changed"):
        rc.build_release(mini, tmp_path / "out", jobs=1)
