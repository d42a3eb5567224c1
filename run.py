#!/usr/bin/env python3
"""Installs pasp into .venv, then runs it. Needs only the standard library.

python3 run.py                     train, play and report (`pasp run`)
python3 run.py test [ARGS]         the tests
python3 run.py bench NAME [ARGS]   one benchmark
python3 run.py bundle DIR [ARGS]   all that a host with no network needs
python3 run.py ARGS                any other `pasp` command
"""

# An old Python must be able to parse this file, to be told that it is too old.
from __future__ import annotations

import hashlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / "bin" / "python")
OLDEST_PYTHON = (3, 11)
EXTRAS = ("generative", "endpoints", "s3")
CPU_TORCH = "torch==2.13.0+cpu"
CPU_TORCH_INDEX = "https://download.pytorch.org/whl/cpu"
BUILD_TOOLS = ("hatchling", "editables")
PACKAGES = ("pasp", "services", "common")
# Half of all installed source. What is used of it gets compiled on first import.
RARELY_IMPORTED = ("tests", "testing", "transformers/models", "_inductor", "sympy", "networkx")


def fail(message: str) -> NoReturn:
    sys.exit(f"Error: {message}")


def succeeds(*command: str, quiet: bool = False) -> bool:
    """Runs one step of the installation, with its output on standard error."""
    output = subprocess.DEVNULL if quiet else sys.stderr
    # In a group of its own, so that an interrupt can end pip's children too.
    step = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
    )
    try:
        return step.wait() == 0
    finally:
        if step.poll() is None:
            os.killpg(step.pid, signal.SIGKILL)
            step.wait()


def pip(*arguments: str, quiet: bool = False) -> bool:
    options = ("-qq", "--no-input", "--disable-pip-version-check")
    return succeeds(PYTHON, "-m", "pip", *options, *arguments, quiet=quiet)


def pip_cpu_torch(*command: str) -> bool:
    """From pip's own sources if they have it, as a mirror or a bundle may; else from PyTorch's."""
    command = (*command, "--no-deps", CPU_TORCH)
    return pip(*command, quiet=True) or pip(*command, "--index-url", CPU_TORCH_INDEX)


def install_cpu_torch() -> None:
    """On Linux, plain `torch` is a CUDA build of several GB. One already installed is kept."""
    if sys.platform != "linux" or any(VENV.glob("lib/*/site-packages/torch-*.dist-info")):
        return
    if not pip_cpu_torch("install", "--no-compile"):
        fail(
            f"Could not install {CPU_TORCH}. Check the network, or install any torch with "
            f"`{PYTHON} -m pip install torch`, then run this again."
        )


def install(extras: tuple[str, ...]) -> None:
    print(f"Installing pasp into {VENV}. This takes a minute or two, once.", file=sys.stderr)
    usable = Path(PYTHON).exists() and succeeds(PYTHON, "-m", "pip", "--version", quiet=True)
    if not usable and not succeeds(sys.executable, "-m", "venv", "--clear", str(VENV)):
        fail(f"Could not create {VENV}. On Debian or Ubuntu, install python3-venv.")
    # pip writes INSTALLER last. A package without one was cut short, yet would count as there.
    for record in VENV.glob("lib/*/site-packages/*.dist-info"):
        if not (record / "INSTALLER").exists():
            shutil.rmtree(record)
    install_cpu_torch()
    if not pip("install", "--no-compile", "--editable", f"{ROOT}[{','.join(extras)}]"):
        fail("pip could not install pasp; its message is above. Mend that and run this again.")
    compile_byte_code()


def compile_byte_code() -> None:
    """Lets commands start fast. pip's own compiling uses one core, and skips nothing."""
    folders = [*VENV.glob("lib/*/site-packages"), *(ROOT / name for name in PACKAGES)]
    skipped = f"/site-packages/(.*/)?({'|'.join(RARELY_IMPORTED)})/"
    # A file that fails here is some package's template or example, and is never imported.
    succeeds(PYTHON, "-m", "compileall", "-j0", "-x", skipped, *map(str, folders), quiet=True)


def ensure_installed(extras: tuple[str, ...]) -> None:
    import fcntl

    project = ROOT / "pyproject.toml"
    # The path counts too: a virtual environment that was moved points at its old place.
    digest = hashlib.sha256(os.fsencode(ROOT) + project.read_bytes()).hexdigest()
    finished = VENV / "installed.txt"

    def is_installed() -> bool:
        known = finished.exists() and Path(PYTHON).exists()
        return known and {digest, *extras} <= set(finished.read_text().split())

    if is_installed():
        return
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_installed():
            finished.unlink(missing_ok=True)
            install(extras)
            finished.write_text("\n".join((digest, *extras)))


def save_wheels(folder: Path) -> None:
    """pasp, what it needs, and what builds it, so that a clone can be installed from them too."""
    print(f"Saving the Python packages in {folder}.", file=sys.stderr)
    command = ("wheel", "--wheel-dir", str(folder))
    wanted = [f"{ROOT}[{','.join(EXTRAS)}]", *BUILD_TOOLS]
    if sys.platform == "linux":
        if not pip_cpu_torch(*command):
            fail(f"Could not download {CPU_TORCH}. Check the network, then run this again.")
        wanted += ["--find-links", str(folder), CPU_TORCH]
    if not pip(*command, *wanted):
        fail("pip could not save the packages; its message is above. Mend that and run this again.")


def command_for(arguments: list[str]) -> list[str]:
    """The arguments for Python. -P keeps the caller's folder off the import path."""
    first, *rest = arguments or ["run"]
    if first == "test":
        return ["-m", "pytest", *rest]
    if first == "bench":
        names = sorted(p.stem for p in (ROOT / "benchmarks").glob("[!_]*.py") if is_program(p))
        if not rest or rest[0] not in names:
            fail(f"Name a benchmark: {', '.join(names)}.")
        return ["-P", "-m", f"benchmarks.{rest[0]}", *rest[1:]]
    if first == "bundle":
        if not rest or rest[0].startswith("-"):
            fail("Name the folder first: python3 run.py bundle DIR [--model NAME].")
        return ["-P", "-m", "pasp", "fetch", "--to", *rest]
    if first.startswith("-") and first != "--help":
        return ["-P", "-m", "pasp", "run", first, *rest]
    return ["-P", "-m", "pasp", first, *rest]


def is_program(module: Path) -> bool:
    return '"__main__"' in module.read_text(encoding="utf-8")


def main(arguments: list[str]) -> NoReturn:
    if sys.version_info < OLDEST_PYTHON:
        fail(f"pasp needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if os.name != "posix":
        fail("pasp runs on Linux and macOS. On Windows, use WSL or docker compose.")
    command = command_for(arguments)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    developing = arguments[:1] in (["test"], ["bench"])
    try:
        ensure_installed((*EXTRAS, "dev") if developing else EXTRAS)
        if arguments[:1] == ["bundle"]:
            save_wheels(Path(arguments[1]).absolute() / "wheels")
    except KeyboardInterrupt:
        print("Interrupted. Run this again to finish.", file=sys.stderr)
        sys.exit(130)
    except OSError as error:
        fail(f"Could not install into {VENV}: {error}. Check its permissions and the disk.")
    if arguments[:1] == ["test"]:
        os.chdir(ROOT)
    # Without the cache, every command would compile its imports again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PASP_COMMAND"] = f"python3 {sys.argv[0]}"  # for hints that users can paste
    # Replacing this process lets signals reach the command itself.
    os.execv(PYTHON, [PYTHON, *command])


if __name__ == "__main__":
    main(sys.argv[1:])
