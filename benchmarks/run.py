"""Time pyboot beside its peers:  python benchmarks/run.py [SUITE ...] [-k PATTERN]

R must be on the PATH to be timed, with car, caret, rms and sandwich. The Python peers are SciPy,
statsmodels, scikit-learn, glum, rapidstats and wildboottest. A missing one shows as absent.
"""

import argparse
import os
import platform
import re
import time
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import features
import growth
import headline
import plain_functions
import scale
import startup
import wide
from timing import report

SUITES = ["headline", "startup", "functions", "features", "growth", "scale", "wide"]


def run(suite: str, pattern: str) -> None:
    def chosen(module: Any) -> Iterator[Any]:
        return (job for job in module.jobs() if re.search(pattern, job.name))

    match suite:
        case "headline":
            report(chosen(headline), memory=True)
        case "startup":
            report(chosen(startup), patience=2)
        case "functions":
            plain_functions.summarize(report(chosen(plain_functions), patience=0.2))
        case "features":
            report(chosen(features), patience=0.1)
        case "growth":
            growth.report(chosen(growth))
        case "scale":
            scale.report(chosen(scale))
        case "wide":
            wide.summarize(report(chosen(wide), patience=0.04))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; all by default")
    parser.add_argument("-k", default="", help="run only the jobs whose names match this pattern")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is called {unknown.pop()}")
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "pandas", "scipy"))
    python = platform.python_version()
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {python}, {versions}")
    for suite in arguments.suites or SUITES:
        print(f"\n## {suite}\n")
        start = time.perf_counter()
        run(suite, arguments.k)
        print(f"\nThe suite took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
