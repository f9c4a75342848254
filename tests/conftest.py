import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from pointtransfer.core import digests

os.environ.setdefault("OMP_NUM_THREADS", "1")  # test processes share the cores
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime would report over the network
# A background process ignores Ctrl-C, and so would its children. Some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


def pytest_configure():
    import torch  # after its number of threads is set

    if not torch.cuda.is_available():
        os.environ.setdefault("TRITON_INTERPRET", "1")  # read when any test first imports Triton


@pytest.fixture(scope="session")
def real_data():
    """Samples of the real datasets, whose terms keep them out of the repository."""
    folder = os.environ.get("POINTTRANSFER_REAL_DATA")
    if not folder:
        pytest.skip("POINTTRANSFER_REAL_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(params=["kernels", "plain"])
def engine(request, monkeypatch):
    """Runs a test on the compiled kernels, and on plain PyTorch."""
    if request.param == "plain":
        monkeypatch.setattr("pointtransfer.ops.kernels.has_kernels", lambda tensor: False)


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Adds text to a module in a copy of the package, and gives a function that undoes that.

    This process takes its digests from the copy, and the processes that it starts run it.
    """
    copy = tmp_path / "checkout/workflow_scripts/pointtransfer"
    shutil.copytree(digests.SOURCES / copy.name, copy, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("Snakefile", "rules", "profiles", "envs"):
        (copy.parents[1] / name).symlink_to(digests.SOURCES.parent / name)
    monkeypatch.setattr(digests, "SOURCES", copy.parent)
    monkeypatch.setenv("PYTHONPATH", str(copy.parent))

    def write(file, text):
        file.write_text(text)
        digests.forget_sources()

    def append(module, text):
        before = (copy / module).read_text()
        write(copy / module, f"{before}\n{text}\n")
        return lambda: write(copy / module, before)

    yield append
    digests.forget_sources()
