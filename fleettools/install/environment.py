"""Makes a clone's `.venv`. `bin/fleet` runs this as a script, before any library is there."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
SOURCES = (ROOT / "pyproject.toml", ROOT / "requirements.lock")
TIMEOUT = 1800


def run(*command: object) -> None:
    subprocess.run(
        list(map(str, command)),
        cwd=ROOT,
        env={
            k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONHOME", "PIP_USER")
        },
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=TIMEOUT,
        check=True,
    )


def made_here(stamp: Path) -> bool:
    """False once the clone has moved, or the Python behind the environment has gone."""
    return PYTHON.exists() and stamp.exists() and stamp.read_text() == f"{ROOT}\n"


def prepare(extra: str) -> None:
    stamp, base = VENV / f"ready-{extra}", VENV / "ready-base"
    if made_here(stamp) and all(s.stat().st_mtime <= stamp.stat().st_mtime for s in SOURCES):
        return  # another first use got here before this one
    size = "" if extra in ("base", "lint", "etcd") else ", with Claude Code's 150 MB for rehearsals"
    print(f"Setting up {VENV}{size}…", file=sys.stderr)
    uv = shutil.which("uv")
    if not made_here(base):
        shutil.rmtree(VENV, ignore_errors=True)
        run(sys.executable, "-m", "venv", *(["--without-pip"] if uv else []), VENV)
    project = "." if extra == "base" else f".[{extra}]"
    wanted = ["--constraint", "requirements.lock", "--editable", project]
    if uv:
        run(uv, "pip", "install", "--python", PYTHON, "--compile-bytecode", *wanted)
    else:
        if subprocess.run([PYTHON, "-c", "import pip"], capture_output=True, timeout=60).returncode:
            run(PYTHON, "-m", "ensurepip")
        # setuptools plants a .pth file that slows every start of this Python.
        run(PYTHON, "-m", "pip", "uninstall", "--yes", "setuptools")
        run(PYTHON, "-m", "pip", "install", "--no-cache-dir", *wanted)
    run(PYTHON, "-m", "compileall", "fleettools")
    for ready in (base, stamp, *([VENV / "ready-rehearsal"] if extra == "test" else [])):
        ready.write_text(f"{ROOT}\n")


def main(extra: str) -> int:
    try:
        with open(ROOT / ".venv.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            prepare(extra)
    except (OSError, subprocess.SubprocessError) as error:
        said = (getattr(error, "output", None) or b"").decode(errors="replace")
        print(f"COULD NOT LOOK cannot set up {VENV}: {error}\n{said}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
