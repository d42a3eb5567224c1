"""Builds the wheel, installs it outside the checkout, and uses it there.

To spare minutes, the new environment borrows the other packages of the one that runs this.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import urllib.request
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("pasp", "services", "common")
ROW_STEP = 20
SECONDS = 300
SETTINGS = {
    "PASP_STARTER_ROWS": "false",
    "PASP_ATTACKER__EVAL_ATTEMPTS": "1",
    "PASP_CONSOLE__PORT": "0",
}


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, encoding="utf-8", timeout=SECONDS)


def install(environment: Path) -> Path:
    """Gives its site-packages."""
    pip = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
    alone = ("--no-deps", "--no-index")
    output_of(*pip, "wheel", *alone, "--no-build-isolation", ROOT)
    venv.create(environment, symlinks=True)
    output_of(*pip, "--python", environment, "install", *alone, *Path().glob("pasp-*.whl"))
    [site] = environment.glob("lib/*/site-packages")
    # The .pth files of a folder added this way are not read, so the checkout stays out of reach.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    path = output_of(environment / "bin" / "python", "-c", "import sys; print(*sys.path, sep=':')")
    assert str(ROOT) not in path.strip().split(":"), "The checkout can be imported."
    return site


def check_files(site: Path) -> None:
    lacking = [
        path.relative_to(ROOT)
        for package in PACKAGES
        for path in (ROOT / package).rglob("*")
        if path.is_file()
        and "__pycache__" not in path.parts
        and not (site / path.relative_to(ROOT)).exists()
    ]
    assert not lacking, f"The wheel lacks {lacking}."


def check_main_job(pasp: Path, site: Path) -> None:
    files = sorted(site.glob("pasp/starter/*.jsonl"))
    rows = [row for path in files for row in path.read_bytes().splitlines()[::ROW_STEP]]
    Path("rows.jsonl").write_bytes(b"\n".join(rows))
    print(output_of(pasp, "run", "--data", "rows.jsonl", "--minutes", "0.02", "--report", "out"))
    assert "Macro-F1" in Path("out/report.html").read_text("utf-8")


def check_console(pasp: Path) -> None:
    command = (pasp, "worker", "console")
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as console:
        try:
            said = ""
            while not (address := re.search(r"console is at (http://[\d.:]+)", said)):
                line = console.stderr.readline() if console.stderr else ""
                assert line, said
                said += line
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            page = browser.open(f"{address[1]}/sign-in", timeout=SECONDS).read().decode()
            assert 'type="password"' in page
            for path in {"/static/console.css", *re.findall(r'"(/static/[^"]+)"', page)}:
                assert browser.open(address[1] + path, timeout=SECONDS).read()
        finally:
            console.terminate()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in [*os.environ]:
            if name == "PYTHONPATH" or (name.startswith("PASP_") and name != "PASP_CACHE"):
                del os.environ[name]
        os.environ.update(SETTINGS, PASP_HOME=f"{folder}/home")
        site, pasp = install(Path(folder, "venv")), Path(folder, "venv/bin/pasp")
        check_files(site)
        check_main_job(pasp, site)
        check_console(pasp)
    print("The wheel installs, trains, plays and serves the console.")


if __name__ == "__main__":
    main()
