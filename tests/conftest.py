import importlib
import importlib.metadata
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import jointwise as jw
from jointwise.base.findings import registry
from jointwise.demo.gait import write_gait_trial

os.environ["MPLBACKEND"] = "agg"  # The manual's pictures open no window.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def unavailable(reason):
    """Skip the test; but fail it where the whole suite has to run."""
    if os.environ.get("JOINTWISE_TEST_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)


def peer(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return unavailable(f"{name} is not installed; `make test EXTRAS=test,peers` adds it")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        unavailable("the reference data is not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def opensim():
    module = peer("opensim")
    module.Logger.removeFileSink()
    module.Logger.setLevelString("error")
    return module


@pytest.fixture(scope="session")
def coal():
    return peer("coal")


@pytest.fixture(scope="session")
def pin():
    return peer("pinocchio")


@pytest.fixture(scope="session")
def example_robots():
    """The folder of robots that example-robot-data installs."""
    try:
        package = importlib.metadata.distribution("example-robot-data")
    except importlib.metadata.PackageNotFoundError:
        unavailable("example-robot-data is not installed; `make test EXTRAS=test,peers` adds it")
    return Path(package.locate_file("cmeel.prefix/share/example-robot-data/robots"))


@pytest.fixture(scope="session")
def gait(tmp_path_factory):
    """The demo's synthetic trial: its files, its model, and the walk that knows the truth."""
    files, walk = write_gait_trial(tmp_path_factory.mktemp("gait"))
    return SimpleNamespace(files=files, model=jw.load_model(files.model), walk=walk)


@pytest.fixture(scope="session", autouse=True)
def registered_findings():
    """Every finding that the product makes in any test has a code of the registry, and that code's unit."""
    plain, unknown = jw.Finding.__init__, set()

    def checked(self, *fields, **named):
        plain(self, *fields, **named)
        kind = registry().get(self.code)
        if not kind or (self.unit and kind.unit and self.unit != kind.unit):
            unknown.add((self.code, self.unit))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jw.Finding, "__init__", checked)
        yield
    assert not unknown
