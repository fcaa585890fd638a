import os
from pathlib import Path

import pytest
from hypothesis import settings

from locuswise.parallel import using_threads

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """Threads gain nothing on small inputs; tests of threading ask for their own."""
    with using_threads(1):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and expected values that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the public data in ../shared is absent")
    return folder
