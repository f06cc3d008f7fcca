import gc
import os
from functools import cache

import pytest
from hypothesis import settings
from inspect_ai._util import package
from server import KEY, Server

from inspect_parallax.judges import classifier

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("helpers")
os.environ |= {"INSPECT_DISPLAY": "none", "INSPECT_EVAL_CTL_SERVER": "false"}
# Each child process would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Inspect lists every installed file at each eval, which takes longer than most tests.
package.packages_distributions = cache(package.packages_distributions)
_classify_once = cache(classifier.classify)


def pytest_itemcollected(item):
    if item.path.parent.name == "slow":
        item.add_marker("slow")


def pytest_collection_finish():
    """The libraries' millions of objects would be searched for garbage again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("INSPECT_LOG_DIR", "INSPECT_EVAL_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def server(monkeypatch):
    """Models named openai/... and openai-api/local/... reach this server, from child processes too."""
    served = Server()
    monkeypatch.setenv("OPENAI_BASE_URL", served.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("LOCAL_BASE_URL", served.url)
    monkeypatch.setenv("LOCAL_API_KEY", KEY)
    yield served
    served.shutdown()
    served.server_close()


@pytest.fixture(autouse=True)
def fresh_models(monkeypatch):
    """Inspect keeps each model's client for the process, and waits seconds between retries."""
    monkeypatch.setattr("inspect_ai.model._model._models", {})
    monkeypatch.setattr("inspect_ai.model._retry.wait_exponential_jitter", lambda **options: lambda state: 0)


@pytest.fixture(autouse=True)
def no_repeated_work(monkeypatch):
    """Many tests have the same exchanges judged, and Inspect lays out its results even with no display."""
    monkeypatch.setattr(classifier, "classify", _classify_once)
    monkeypatch.setattr("inspect_ai._display.rich.display.tasks_results", lambda tasks: "")


@pytest.fixture(autouse=True)
def unsaved_figures(request, monkeypatch):
    """Figures are built in every report. Saving them takes most of its time, so only marked tests do."""
    if not request.node.get_closest_marker("figures"):
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda figure, file, **options: None)
