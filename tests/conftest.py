import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """Samples of the real datasets, whose terms keep them out of the repository."""
    folder = os.environ.get("POINTTRANSFER_REAL_DATA")
    if not folder:
        pytest.skip("POINTTRANSFER_REAL_DATA is not set")
    return Path(folder).resolve()
