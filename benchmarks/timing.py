"""Times a job in pyboot and in its peers, and checks that their answers agree."""

import gc
import shutil
import subprocess
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import pyboot

# A job runs until it has used this many seconds, and its best time counts.
PATIENCE = 0.5

R_DATA = f"""
for (file in Sys.glob("{Path(pyboot.datasets.__file__).parent.as_posix()}/*.csv"))
  assign(sub(".csv", "", basename(file), fixed = TRUE), read.csv(file, stringsAsFactors = TRUE))
"""
_R_TIMER = """
suppressMessages({library(boot); library(splines); library(MASS)})
once <- function(job) {
  start <- Sys.time()
  value <- suppressMessages(suppressWarnings(eval(job, globalenv())))
  c(as.numeric(Sys.time() - start, units = "secs"), as.numeric(unlist(value)))
}
best <- function(job, patience) {
  result <- once(job); spent <- result[1]
  while (spent < patience) {
    took <- once(job)[1]
    result[1] <- min(result[1], took); spent <- spent + max(took, patience / 20)
  }
  # A short run may have been mostly compiling or collecting garbage.
  if (patience && result[1] < 0.2) result[1] <- min(result[1], once(job)[1])
  result
}
# The job reads `R`, which grows from 2 until it is `full` or the replicates outweigh the set-up.
# The line through the two times is then extended, so that the set-up counts once.
scaled <- function(job, patience, full) {
  level <- compiler::enableJIT(0)  # or the time of compiling would be scaled too
  on.exit(compiler::enableJIT(level))
  R <<- 2
  took <- first <- min(once(job)[1], once(job)[1])
  enough <- 1.5 * first + patience
  while (took < enough && R < full) {
    R <<- min(full, R * max(3, ceiling(enough / took)))
    took <- once(job)[1]
    if (took >= enough || R == full) took <- min(took, once(job)[1])
  }
  took + (took - first) * (full - R) / (R - 2)
}
timed <- function(code, patience, full) {
  job <- parse(text = code)
  result <- tryCatch(
    if (full) scaled(job, patience, full) else best(job, patience),
    error = function(e) {message(conditionMessage(e)); NaN})
  cat("\\nresult", sprintf("%.15g", result), "\\n")
}
"""


@dataclass(frozen=True)
class Peer:
    """`job` is R code, or a function. `rtol` is how near its answer must be; None is unchecked.

    With `replicates`, the R code is timed with fewer as its variable `R`, and the time is scaled.
    """

    name: str
    job: str | Callable[[], Any]
    target: float | None = None
    rtol: float | None = 1e-6
    replicates: int = 0


@dataclass(frozen=True)
class Job:
    name: str
    ours: Callable[[], Any]
    peers: list[Peer] = field(default_factory=list)
    r_setup: str = ""


def seeded(job: Callable[[], Any]) -> Callable[[], Any]:
    def run() -> Any:
        pyboot.set_seed(1)
        return job()

    return run


def timed(job: Callable[[], Any], patience: float) -> tuple[float, Any]:
    """The best time, and the answer. A short job runs again, as does one that made imports."""
    times: list[float] = []
    modules = 0
    with warnings.catch_warnings(action="ignore"):
        while (
            sum(times) < patience
            or (len(times) == 1 and times[0] < 5 * patience)
            or len(sys.modules) > modules
        ):
            modules, start = len(sys.modules), time.perf_counter()
            value = job()
            times.append(time.perf_counter() - start)
    return min(times), value


def peak_megabytes(job: Callable[[], Any]) -> float:
    """The most that Python and NumPy held at once in this process, beyond what they held before."""
    gc.collect()
    tracemalloc.start()
    with warnings.catch_warnings(action="ignore"):
        job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@cache
def _r_process() -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    process = subprocess.Popen(["R", "--vanilla", "--no-echo"], stdin=pipe, stdout=pipe, text=True)
    print(R_DATA + _R_TIMER, file=process.stdin)
    return process


def timed_in_r(code: str, patience: float, replicates: int = 0) -> tuple[float, Any]:
    process = _r_process()
    print(f'timed(r"---({code})---", {patience}, {replicates})', file=process.stdin, flush=True)
    line = next(line for line in process.stdout or () if line.startswith("result"))
    seconds, *values = (float(word.replace("NA", "nan")) for word in line.split()[1:])
    return seconds, values


def _peer_result(peer: Peer, setup: str, patience: float) -> tuple[float, Any] | None:
    if callable(peer.job):
        try:
            return timed(peer.job, patience)
        except (ImportError, FileNotFoundError):
            return None
        except Exception as error:
            print(f"{peer.name}: {error!r}", file=sys.stderr)
            return np.nan, None
    if not shutil.which("R"):
        return None
    return _once_in_r(setup, peer.job, patience, peer.replicates)


@lru_cache(maxsize=1)
def _set_up_r(setup: str) -> None:
    timed_in_r(f"{setup}\n0", 0)


@cache
def _once_in_r(setup: str, code: str, patience: float, replicates: int) -> tuple[float, Any]:
    _set_up_r(setup)
    return timed_in_r(code, patience, replicates)


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.2g}x"


def print_row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print("|---" * len(names) + "|")


def _comparison(peer: Peer, theirs: tuple[float, Any] | None, seconds: float, answer: Any) -> list:
    if theirs is None or np.isnan(theirs[0]):
        return [peer.name, "absent" if theirs is None else "fails", "", "", ""]
    ratio, verdict, target = theirs[0] / seconds, "", ""
    if peer.rtol is not None:
        agrees = np.allclose(np.ravel(answer), np.ravel(theirs[1]), rtol=peer.rtol, atol=0)
        verdict = f"to {peer.rtol:g}" if agrees else "DIFFER"
    if peer.target is not None:
        target = f"{peer.target:g}x" + ", missed" * (ratio < peer.target)
    scaled = "~" * bool(peer.replicates)
    return [peer.name, f"{scaled}{theirs[0]:.3g}", times(ratio), target, verdict]


def report(
    jobs: Iterable[Job], patience: float = PATIENCE, memory: bool = False
) -> dict[str, float]:
    """Print a Markdown row for each job and peer, and return each job's last ratio."""
    of_peer = "Peer", "Peer (s)", "Ratio", "Target", "Answers agree"
    print_header("Job", "pyboot (s)", *["Peak (MB)"] * memory, *of_peer)
    ratios = {}
    for job in jobs:
        seconds, answer = timed(job.ours, patience)
        ours = [job.name, f"{seconds:.3g}"]
        if memory:
            ours.append(f"{peak_megabytes(job.ours):.0f}")
        if not job.peers:
            print_row(*ours, *[""] * len(of_peer))
        for peer in job.peers:
            theirs = _peer_result(peer, job.r_setup, patience)
            print_row(*ours, *_comparison(peer, theirs, seconds, answer))
            ours = [""] * len(ours)
            if theirs is not None and not np.isnan(theirs[0]):
                ratios[job.name] = theirs[0] / seconds
    return ratios
