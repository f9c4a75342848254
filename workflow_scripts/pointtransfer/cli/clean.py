"""`pointtransfer clean`: the only command that deletes results."""

import argparse
import sys
from contextlib import ExitStack

from tabulate import tabulate

from pointtransfer.core import store
from pointtransfer.exhibits.style import counted
from pointtransfer.runner.cleaning import leftovers
from pointtransfer.runner.launch import plan_of
from pointtransfer.runner.runs import lock_every_study


def main(options: argparse.Namespace) -> None:
    plan = plan_of(options.configfile, options.config)
    with ExitStack() as locks:
        if not options.dry_run:
            lock_every_study(plan, locks)
        found = leftovers(plan)
        if not found:
            print("There is nothing to delete.")
            return
        rows = [(one.kind, str(one.of), one.bytes / 1e6) for one in found]
        print(tabulate(rows, ["unused", "made for", "MB"], floatfmt=",.1f"))
        total = f"{counted(len(rows), 'item')}, which take {sum(row[2] for row in rows):,.1f} MB"
        if options.dry_run:
            print(f"\nWithout --dry-run, this deletes {total}.")
        elif not sys.stdin.isatty() or input(f"\nDelete {total}? [y/N] ").lower() in ("y", "yes"):
            for one in found:
                store.discard(one.path) if one.path.is_dir() else one.path.unlink()
            print(f"Deleted {total}.")
