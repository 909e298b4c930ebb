"""Time pyboot beside its peers:  python benchmarks/run.py [headline | scale | wide] [-k TEXT]

R must be on the PATH to be timed. The Python peers are SciPy, statsmodels, scikit-learn, glum
and rapidstats. One that is not installed is shown as absent.
"""

import argparse
import os
import platform
import re
from importlib.metadata import version

import headline
import scale
import startup
import wide
from timing import report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suite", nargs="?", default="headline", choices=["headline", "scale", "wide"]
    )
    parser.add_argument("-k", default="", help="run only the jobs whose names match this pattern")
    arguments = parser.parse_args()

    def chosen(jobs):
        return (job for job in jobs if re.search(arguments.k, job.name))

    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "pandas", "scipy"))
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python "
        f"{platform.python_version()}, {versions}\n"
    )
    if arguments.suite == "wide":
        report(chosen(wide.jobs()), patience=0.1, memory=False)
    elif arguments.suite == "scale":
        report(chosen(scale.jobs()))
    else:
        report(chosen(headline.jobs()))
        print()
        report(chosen(startup.jobs()), patience=4, memory=False)


if __name__ == "__main__":
    main()
