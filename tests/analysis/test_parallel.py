import json
import subprocess
import sys
import time

import pandas as pd
import pytest

import realcomm_data as rc

pytestmark = pytest.mark.extended


def test_a_dask_cluster_gives_the_same_tables(release, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = rc.analyze(release, jobs=1, cache=tmp_path / "local")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        spread = rc.analyze(release, scheduler=cluster.scheduler_address, cache=tmp_path / "cluster")
        assert all(client.run(lambda: "realcomm_data.analysis.prosody" in sys.modules).values())
    for name, table in local.tables.items():
        pd.testing.assert_frame_equal(spread.tables[name], table)


def test_a_killed_parallel_run_resumes(release, tmp_path):
    pytest.importorskip("speechmos")
    script = "import sys, realcomm_data as rc; rc.analyze(sys.argv[1], 'dnsmos', sample=1, cache=sys.argv[2], jobs=2)"

    def cached():
        return [json.loads(line)[0] for path in tmp_path.glob("*/*.jsonl") for line in path.read_text().splitlines()]

    with subprocess.Popen([sys.executable, "-c", script, release, tmp_path], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not cached():
            time.sleep(0.01)
        process.kill()
    before = cached()
    table = rc.analyze(release, "dnsmos", sample=1, cache=tmp_path, jobs=1).recordings
    assert before
    assert len(cached()) == len(set(cached())) == len(table) == table["dnsmos_ovrl"].between(0.5, 5).sum()
