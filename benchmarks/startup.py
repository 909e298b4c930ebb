"""Whole processes, from a cold start."""

import compileall
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from timing import R_DATA, Job, Peer

import pyboot

LAB = Path(__file__).parents[1] / "vignettes" / "lab.py"


def _process(*command: str | Path, script: str = "") -> None:
    subprocess.run(command, input=script, text=True, check=True, capture_output=True)


def _lab_in_r() -> str:
    """The R originals that stand beside each step."""
    blocks = re.findall(r"^# ```r\n(.*?)^# ```", LAB.read_text(), re.DOTALL | re.MULTILINE)
    return R_DATA + re.sub(r"(?m)^# ?", "", "".join(blocks))


def jobs() -> Iterator[Job]:
    compileall.compile_dir(pyboot.__path__[0], quiet=1)  # as an installer would
    python = partial(_process, sys.executable)
    pandas = Peer("`import pandas`", partial(python, "-c", "import pandas"), rtol=None)
    for statement in ("import pyboot", "from pyboot import *"):
        yield Job(f"`{statement}`", partial(python, "-c", statement), [pandas])
    in_r = Peer("Rscript", partial(_process, "Rscript", "-", script=_lab_in_r()), 1, None)
    yield Job("the lab, from a cold start", partial(python, LAB), [in_r])
