import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from typer.testing import CliRunner

os.environ.update(HF_UPDATE_DOWNLOAD_COUNTS="0", HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path_factory):
    """Results are cached afresh for each test; downloaded models stay where they are."""
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the public test data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """made_once(name, make) calls make(path) once for all test processes. Tests must not change the result.

    REALCOMM_TEST_CACHE names a folder that keeps these between runs.
    """
    base = tmp_path_factory.getbasetemp()
    base = Path(os.environ.get("REALCOMM_TEST_CACHE") or (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base))

    def get(name, make):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                shutil.rmtree(base / name, ignore_errors=True)
                make(base / name)
                (base / f"{name}.done").touch()
        return base / name

    return get


@pytest.fixture(scope="session")
def corpus(made_once):
    """The small corpus of tests/factory.py."""
    from factory import make_corpus

    return made_once("corpus", make_corpus)


@pytest.fixture(scope="session")
def release(made_once, corpus):
    import realcomm_data as rc

    return made_once("release", lambda path: rc.build_release(corpus, path, jobs=1))


@pytest.fixture(scope="session")
def rig(shared, made_once):
    """rig(name, *options): a corpus of real speech and simulated calls, with its truth.json."""
    if not shutil.which("ffmpeg"):
        pytest.skip("the rig needs ffmpeg")
    script = [sys.executable, "-B", shared / "rig/make_corpus.py"]
    return lambda name, *options: made_once(name, lambda path: subprocess.run([*script, path, *options], check=True))


@pytest.fixture(scope="session")
def small_corpus(rig):
    return rig("small", "--size", "small")


@pytest.fixture(scope="session")
def small_release(made_once, small_corpus):
    import realcomm_data as rc

    return made_once("small-release", lambda path: rc.build_release(small_corpus, path))


@pytest.fixture
def cli():
    """cli(*words) runs a command here. With --json, the result has `json`."""
    from realcomm_data.cli import app

    def run(*words):
        result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
        if "--json" in words:
            result.json = json.loads(result.stdout)
        return result

    return run


@pytest.fixture
def page():
    """A page in headless Chromium. A script error, or a request for anything but a local file, fails the test."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-quic", "--disable-gpu"])
        page, faults = browser.new_page(viewport={"width": 1200, "height": 900}), []
        page.on("pageerror", faults.append)
        page.route("http*://**", lambda route: (faults.append(route.request.url), route.abort()))
        yield page
        browser.close()
    assert not faults


@pytest.fixture
def mini(made_once, tmp_path):
    """A corpus to change: 12 sources, and 16 calls that are all wired."""
    from factory import CONDITIONS, make_corpus

    original = made_once("mini", lambda path: make_corpus(path, per_split=4, conditions=CONDITIONS[-1:]))
    return shutil.copytree(original, tmp_path / "corpus")
