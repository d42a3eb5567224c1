import subprocess
import sys

import pytest

import run


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project folder that records the extras of each installation in `installs`."""
    (tmp_path / "pyproject.toml").write_text("one")
    (tmp_path / "python").touch()
    for name, value in ("ROOT", tmp_path), ("VENV", tmp_path), ("PYTHON", tmp_path / "python"):
        monkeypatch.setattr(run, name, value)
    return tmp_path


@pytest.fixture
def installs(project, monkeypatch):
    extras = []
    monkeypatch.setattr(run, "install", extras.append)
    return extras


@pytest.mark.parametrize(
    ("arguments", "command"),
    [
        ("", "-P -m pasp run"),
        ("--minutes 1", "-P -m pasp run --minutes 1"),
        ("--help", "-P -m pasp --help"),
        ("import a.csv", "-P -m pasp import a.csv"),
        ("bundle out --model a/b", "-P -m pasp fetch --to out --model a/b"),
        ("test -k views", "-m pytest -k views"),
    ],
)
def test_arguments_choose_the_command(arguments, command):
    assert run.command_for(arguments.split()) == command.split()


def test_only_a_runnable_benchmark_can_be_named(project):
    (project / "benchmarks").mkdir()
    (project / "benchmarks" / "loop.py").write_text('if __name__ == "__main__": ...')
    (project / "benchmarks" / "corpus.py").touch()
    assert run.command_for(["bench", "loop", "-x"]) == ["-P", "-m", "benchmarks.loop", "-x"]
    for arguments in ["bench"], ["bench", "corpus"]:
        with pytest.raises(SystemExit, match=r"Name a benchmark: loop\."):
            run.command_for(arguments)


def test_it_installs_again_only_for_new_extras_or_a_changed_project(project, installs):
    for extras in ("a",), ("a",), ("a", "dev"), ("a",):
        run.ensure_installed(extras)
    assert installs == [("a",), ("a", "dev")]
    (project / "pyproject.toml").write_text("two")
    run.ensure_installed(("a",))
    assert len(installs) == 3


def test_an_interrupted_installation_is_repeated(installs, monkeypatch):
    run.ensure_installed(("a",))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(run, "install", sys.exit)
        run.ensure_installed(("a", "dev"))
    run.ensure_installed(("a",))
    assert installs == [("a",), ("a",)]


def test_an_old_python_is_refused(monkeypatch):
    monkeypatch.setattr(run, "OLDEST_PYTHON", (99, 0))
    with pytest.raises(SystemExit, match="needs Python"):
        run.main([])


def test_it_needs_only_the_standard_library():
    bare = subprocess.run([sys.executable, "-S", run.__file__, "bench"], capture_output=True)
    assert bare.stderr.startswith(b"Error: Name a benchmark")
