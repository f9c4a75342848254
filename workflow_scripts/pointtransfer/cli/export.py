"""`pointtransfer export`."""

import argparse

from pointtransfer.inference.exporting import export


def main(options: argparse.Namespace) -> None:
    chosen = {name: vars(options)[name] for name in ("up", "points", "votes", "plugin")}
    about = export(options.weights, options.output, **chosen)
    print(f"Wrote {options.output}.\nInputs: {about['inputs']}\nOutputs: {about['outputs']}")
