"""How well CatDrift tells of faults and changes with its default arguments, beside a bank of ADWINs."""

import argparse
import time
from pathlib import Path

from . import drawn, everyday, home, independent, planted, recorded
from .methods import METHODS
from .run import Run

MEASURES = {
    "everyday": everyday.everyday,
    "planted": planted.planted,
    "quiet": planted.quiet,
    "recorded": recorded.recorded,
    "process": recorded.process,
    "independent": independent.independent,
    "mix": drawn.mix,
    "steady": drawn.steady,
    "sticky": drawn.sticky,
    "rewired": drawn.rewired,
    "gradual": drawn.gradual,
    "home": home.home,
}


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.alerts", description=__doc__)
    add = parser.add_argument
    add("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(MEASURES)}; by default all")
    add("--data", type=Path, help="folder of the data sets that docs/benchmarks.md lists")
    add("--method", action="append", choices=list(METHODS), help="just this method; may be repeated")
    add("--only", default="", metavar="REGEX", help="just the faults, files or sets whose name matches")
    add("--seeds", type=int, help="this many seeds, instead of each measure's own number")
    add("--first-seed", type=int, default=0, help="for streams that nothing was tuned on")
    add("--quick", action="store_true", help="one seed, and a tenth of the rows for false alarms")
    add("--list", action="store_true", help="print every miss and every false alert")
    add("--peers", action="store_true", help="add CDD and a chi-square test to `mix`")
    options = parser.parse_intermixed_args(arguments)
    if unknown := [name for name in options.measures if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]!r}; choose from {', '.join(MEASURES)}")

    run = Run(
        data=options.data,
        methods={name: METHODS[name] for name in options.method or METHODS},
        only=options.only,
        n_seeds=options.seeds,
        first_seed=options.first_seed,
        quick=options.quick,
        listing=options.list,
        peers=options.peers,
    )
    for name in options.measures or MEASURES:
        start = time.process_time()
        MEASURES[name](run)
        print(f"({name}: {time.process_time() - start:.0f} s of CPU)\n", flush=True)


if __name__ == "__main__":
    main()
