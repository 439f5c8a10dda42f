import os
import tarfile
import tempfile

import pytest
from hypothesis import HealthCheck, configuration, settings
from support import QUICK, SHARED, beyond_quick, need_shared

# The same examples on every run. The examples of a test share its fixtures.
settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="skip slow tests and those that need more than Python"
    )


def pytest_configure(config):
    caches = tempfile.TemporaryDirectory()
    config.add_cleanup(caches.cleanup)
    configuration.set_hypothesis_home_dir(caches.name)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each subprocess compiles the package again
    os.environ["COLUMNS"] = "120"  # summaries wrap at the terminal's width
    if config.getoption("quick"):
        os.environ[QUICK] = "1"
        config.option.reportchars = "fE"


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow"):
        beyond_quick("slow")


@pytest.fixture(scope="session")
def trace(tmp_path_factory):
    """trace(name) unpacks a shared archive once and gives its directory. Do not change it."""
    root = tmp_path_factory.mktemp("traces")

    def unpack(name):
        if not (root / name).exists():
            places = [f"{folder}/{name}.tar.xz" for folder in ("traces/recorded", "traces/public", "runs")]
            place = next((place for place in places if (SHARED / place).exists()), places[0])
            with tarfile.open(need_shared(place)) as archive:
                archive.extractall(root, filter="data")
        return root / name

    return unpack
