"""Sets up .venv, then runs the lab or the tests:  python3 dev.py lab | test [PYTEST OPTIONS]"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
TASKS = {
    "lab": (".", ["vignettes/lab.py"]),
    "test": (".[plot,learn,cluster,dev]", ["-m", "pytest"]),
}

if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
    sys.exit(__doc__)
requirement, command = TASKS[sys.argv[1]]
if not (ROOT / ".venv").exists():
    venv.create(ROOT / ".venv", with_pip=True, symlinks=os.name != "nt")
install = [PYTHON, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-e", requirement]
subprocess.run(install, cwd=ROOT, check=True)
sys.exit(subprocess.call([PYTHON, *command, *sys.argv[2:]], cwd=ROOT))
