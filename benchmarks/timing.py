"""Times a job in pyboot and in its peers, and checks that their answers agree."""

import gc
import shutil
import subprocess
import time
import tracemalloc
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import pyboot

# A job runs until it has used this many seconds, and its best time counts.
PATIENCE = 1.0

R_DATA = f"""
for (file in Sys.glob("{Path(pyboot.datasets.__file__).parent.as_posix()}/*.csv"))
  assign(sub(".csv", "", basename(file), fixed = TRUE), read.csv(file, stringsAsFactors = TRUE))
"""
_R_TIMER = """
suppressMessages({library(boot); library(splines); library(MASS)})
timed <- function(code, patience) {
  best <- Inf; spent <- 0; job <- parse(text = code)
  while (spent < patience) {
    start <- Sys.time()
    value <- tryCatch(suppressMessages(suppressWarnings(eval(job, globalenv()))), error = identity)
    if (inherits(value, "error")) return(cat("\\nresult NaN\\n"))
    took <- as.numeric(Sys.time() - start, units = "secs")
    best <- min(best, took); spent <- spent + max(took, patience / 20)
  }
  cat("\\nresult", sprintf("%.15g", c(best, as.numeric(unlist(value)))), "\\n")
}
"""


@dataclass(frozen=True)
class Peer:
    """`job` is R code, or a function. `rtol` is how near its answer must be; None is unchecked."""

    name: str
    job: str | Callable[[], Any]
    target: float | None = None
    rtol: float | None = 1e-6


@dataclass(frozen=True)
class Job:
    name: str
    ours: Callable[[], Any]
    peers: list[Peer] = field(default_factory=list)
    r_setup: str = ""


def timed(job: Callable[[], Any], patience: float) -> tuple[float, Any]:
    times: list[float] = []
    with warnings.catch_warnings(action="ignore"):
        # A second run keeps imports out of the time of a job that is not long.
        while sum(times) < patience or (len(times) < 2 and times[0] < 3):
            start = time.perf_counter()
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


def timed_in_r(code: str, patience: float) -> tuple[float, Any]:
    process = _r_process()
    print(f'timed(r"---({code})---", {patience})', file=process.stdin, flush=True)
    line = next(line for line in process.stdout or () if line.startswith("result"))
    seconds, *values = (float(word.replace("NA", "nan")) for word in line.split()[1:])
    return seconds, values


def _peer_result(peer: Peer, setup: str, patience: float) -> tuple[float, Any] | None:
    if callable(peer.job):
        try:
            return timed(peer.job, patience)
        except (ImportError, FileNotFoundError):
            return None
    if not shutil.which("R"):
        return None
    return _once_in_r(setup, peer.job, patience)


@cache
def _once_in_r(setup: str, code: str, patience: float) -> tuple[float, Any]:
    timed_in_r(f"{setup}; 0" if setup else "0", 1e-9)
    return timed_in_r(code, patience)


def _comparison(peer: Peer, theirs: tuple[float, Any] | None, seconds: float, answer: Any) -> str:
    if theirs is None or np.isnan(theirs[0]):
        return f"{peer.name} | {'absent' if theirs is None else 'fails'} | | | "
    ratio, verdict, target = theirs[0] / seconds, "unchecked", ""
    if peer.rtol is not None:
        agrees = np.allclose(np.ravel(answer), np.ravel(theirs[1]), rtol=peer.rtol, atol=0)
        verdict = f"to {peer.rtol:g}" if agrees else "DIFFER"
    if peer.target is not None:
        target = f"{peer.target:g}x" + " MISSED" * (ratio < peer.target)
    times = f"{ratio:,.0f}x" if ratio > 20 else f"{ratio:.3g}x"
    return f"{peer.name} | {theirs[0]:.3g} | {times} | {target} | {verdict}"


def report(jobs: Any, patience: float = PATIENCE, memory: bool = True) -> None:
    """Print a Markdown table with a row for each job and peer."""
    print("| Job | pyboot (s) | Peak (MB) | Peer | Peer (s) | Ratio | Target | Answers agree |")
    print("|---|---|---|---|---|---|---|---|")
    for job in jobs:
        seconds, answer = timed(job.ours, patience)
        peak = f"{peak_megabytes(job.ours):.0f}" if memory else ""
        ours = f"{job.name} | {seconds:.3g} | {peak}"
        rows = [
            _comparison(p, _peer_result(p, job.r_setup, patience), seconds, answer)
            for p in job.peers
        ]
        for i, row in enumerate(rows or [" | | | | "]):
            print(f"| {' | | ' if i else ours} | {row} |", flush=True)
