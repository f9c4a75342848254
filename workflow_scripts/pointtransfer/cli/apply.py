"""`pointtransfer embed` and `pointtransfer predict`."""

import argparse

from pointtransfer.inference.commands import Request


def main(options: argparse.Namespace) -> None:
    request = Request(**{name: vars(options)[name] for name in Request.__dataclass_fields__})
    request.embed() if options.command == "embed" else request.predict()
