"""A Python environment for each peer, so that its version pins touch neither riskbound nor other peers."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

CACHE = Path(__file__).parent / ".cache"


def peer_python(*requirements: str) -> Path | None:
    """The interpreter of an environment that holds these pip requirements, or None if they fail to install.

    The environment is made on first use and named after the first requirement. Behind its own packages it
    sees the current ones, so a peer runs on the same NumPy and BLAS as riskbound unless it pins others.
    From the project's root it can run ``-m benchmarks.NAME``.
    """
    folder = CACHE / "environments" / requirements[0]
    layout = {"base": str(folder), "platbase": str(folder)}
    python = Path(sysconfig.get_path("scripts", "venv", layout)) / Path(sys.executable).name
    record = folder / "requirements.txt"
    wanted = "\n".join(requirements)
    if record.exists() and record.read_text() == wanted:
        return python

    venv.create(folder, clear=True, symlinks=sys.platform != "win32")
    Path(sysconfig.get_path("purelib", "venv", layout), "outer.pth").write_text(sysconfig.get_path("purelib"))
    command = [python, "-m", "pip", "install", "--quiet", "--no-compile", *requirements]
    installation = subprocess.run(command, capture_output=True, text=True)
    if installation.returncode:
        print(f"{requirements[0]} failed to install:\n{installation.stderr[-600:]}", file=sys.stderr)
        shutil.rmtree(folder)
        return None
    record.write_text(wanted)
    return python
