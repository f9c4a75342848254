"""Puts the workflow, which a checkout keeps at its root, into the wheel."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithWorkflow(build_py):
    def run(self) -> None:
        if self.editable_mode:
            return
        # What an earlier build left would ship, and count in the digests.
        shutil.rmtree(Path(self.build_lib, "pointtransfer"), ignore_errors=True)
        super().run()
        workflow = Path(self.build_lib, "pointtransfer", "workflow")
        for folder in ("rules", "profiles", "envs"):
            shutil.copytree(folder, workflow / folder)
        for file in ("Snakefile", "config.yaml"):
            shutil.copy(file, workflow)


setup(cmdclass={"build_py": BuildWithWorkflow})
