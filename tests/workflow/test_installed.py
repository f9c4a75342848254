"""The package as pip installs it, outside the checkout."""

import csv
import json
import os
import shutil
import site
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from runs import SNAKEFILE, command
from studies import write_boxes

ROOT = SNAKEFILE.parent
NOT_SOURCE = (".*", "__pycache__", "*.egg-info")
# Nothing is fetched: the dependencies are those of the environment that runs the tests.
PIP = ["-m", "pip", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]
SMALLEST = ["--config", "grid.backbones=pointnet", "grid.strategies=dae", "points=64"]
SMALLEST += ["pretrain.epochs=1", "finetune.epochs=2", "width=0.125"]
SMALLEST += ["grid.protocols=svm,finetune", "answer.folds=0"]


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield tmp_path_factory.mktemp("a user's földer")


@pytest.fixture(scope="module")
def source(top):
    """A copy, since a build leaves files behind."""
    output = {"build", "data", "dist", "results", "shared", "tests"}

    def ignored(folder, names):
        clutter = shutil.ignore_patterns(*NOT_SOURCE)(folder, names)
        return clutter | output if Path(folder) == ROOT else clutter

    return shutil.copytree(ROOT, top / "source", ignore=ignored)


def install(environment, what):
    """The package's folder. The .pth file passes on no other, so no editable install."""
    venv.create(environment, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python = environment / "bin/python"
    command("/", [python, *PIP, "install", *OFFLINE, "--no-compile", "--ignore-installed", what])
    imported = command("/", [python, "-c", "import pointtransfer; print(pointtransfer.__file__)"])
    assert Path(imported.strip()).parent == packages / "pointtransfer"
    return packages / "pointtransfer"


@pytest.fixture(scope="module")
def package(top, source):
    """From a wheel that is built from the source distribution."""
    dist = top / "dist"
    build = "import sys, setuptools.build_meta as b; b.build_sdist(sys.argv[1])"
    command(source, [sys.executable, "-c", build, dist])
    command(dist, [sys.executable, *PIP, "wheel", *OFFLINE, *dist.glob("*.tar.gz")])
    return install(top / "from wheel", *dist.glob("*.whl"))


def contents(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_wheel_and_a_git_url_install_all_of_the_checkouts_files(top, source, package):
    expected = contents(source / "workflow_scripts/pointtransfer")
    for path, content in contents(source).items():
        if path.parts[0] in ("Snakefile", "config.yaml", "rules", "profiles", "envs"):
            expected["workflow" / path] = content
    assert contents(package) == expected

    author = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
    (source / ".gitignore").write_bytes((ROOT / ".gitignore").read_bytes())
    for words in (["init"], ["add", "."], [*author, "commit", "--message", "All"]):
        command(source, ["git", *words])
    assert contents(install(top / "from git", f"git+{source.as_uri()}")) == expected


def test_from_init_to_predict(top, package):
    def pointtransfer(folder, *words):
        return command(folder, [top / "from wheel/bin/pointtransfer", *words])

    code = ROOT / "workflow_scripts/pointtransfer"
    for kernel in code.rglob("*.nb[ic]"):  # compiling them again would take most of the time
        (package / kernel.relative_to(code)).parent.mkdir(exist_ok=True)
        shutil.copy(kernel, package / kernel.relative_to(code))

    scans, study = write_boxes(top / "my scäns", train=12), top / "my stüdy"
    pointtransfer(top, "init", study.name, "--data", scans.name)
    assert "0.0 GPU hours" in pointtransfer(study, "plan", *SMALLEST, "device=cpu")
    output = pointtransfer(study, "run", "--cores", "1", *SMALLEST)
    assert output.splitlines()[-1] == f"Report: {study}/results/own/report.html"
    assert str(package / "workflow/profiles/default") in output
    assert "0 failed, 0 waiting" in pointtransfer(study, "status", *SMALLEST)
    again = pointtransfer(study, "rerun", "--protocol", "finetune", "--dry-run", *SMALLEST)
    assert again.count(": transfer: ") == 2 and ": pretrain: " not in again

    (cell,) = study.glob("results/own/cells/*/pointnet/dae/seed0/own/svm*")
    pointtransfer(top, "predict", cell, scans, "--votes", "1", "--output", "classes.csv")
    rows = csv.DictReader((top / "classes.csv").read_text("utf-8").splitlines())
    found = {os.path.relpath(row["file"], scans): row["class"] for row in rows}
    record = json.loads((cell / "metrics.json").read_text())
    assert len(found) == 30
    assert [found[name] for name in record["ids"]] == [
        record["classes"][label] for label in record["predicted"]
    ]


def test_jobs_under_conda_see_the_package_and_nothing_beside_it(top, package):
    show = "from pointtransfer.core.installation import package_alone; print(package_alone())"
    folder = Path(command(top, [top / "from wheel/bin/python", "-c", show]).strip())
    assert [path.resolve() for path in folder.iterdir()] == [package]
