"""The performance benchmark leaves nothing out. Nothing here is timed."""

import subprocess
import sys
from unittest.mock import Mock

import psutil
import pytest
from typer.main import get_command

from benchmarks.timing.commands import COMMANDS, UNTIMED_COMMANDS
from benchmarks.timing.jobs import WORK
from benchmarks.timing.meter import Cost
from benchmarks.timing.routes import API_ROUTES, CONSOLE_ROUTES, STARTING
from benchmarks.timing.table import paste
from common.errors import PaspError
from common.jobs import tasks
from pasp.cli import app
from services.console.app import PAGES
from services.defender.api.app import create_app
from tests.test_docs import ROOT, fault_of

PAGE = ROOT / "docs" / "performance.md"


def leaves(group, prefix="pasp"):
    for name, command in group.commands.items():
        own = f"{prefix} {name}"
        yield from leaves(command, own) if hasattr(command, "commands") else [own]


def test_every_command_is_timed_or_has_a_reason():
    commands = set(leaves(get_command(app)))
    lines = [f"{line} " for line in (STARTING, *(command.name for command in COMMANDS))]
    timed = {name for name in commands if any(line.startswith(f"{name} ") for line in lines)}
    assert commands - timed == {f"pasp {name}" for name in UNTIMED_COMMANDS}


def test_the_timed_commands_can_be_parsed():
    assert not [c.line for c in COMMANDS if fault_of(c.line.split(), whole=True)]


def test_every_route_of_the_api_is_timed():
    paths = create_app(Mock(), [], 1024).openapi()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert routes == {route.line for route in API_ROUTES if not route.on_side_port}


def test_every_form_of_the_console_is_timed():
    """Its pages are timed by `benchmarks.console`."""
    routes = [route for page in PAGES for route in page.router.routes]
    forms = {f"{method} {route.path}" for route in routes for method in route.methods - {"GET"}}
    assert forms == {route.line for route in CONSOLE_ROUTES}


def test_every_task_is_timed():
    names = {task.name for task in vars(tasks).values() if isinstance(task, tasks.Task)}
    assert names == {work.name for work in WORK if "." in work.name}


def test_the_page_gives_the_reason_for_each_command_that_is_not_timed():
    page = PAGE.read_text("utf-8")
    assert not [n for n, why in UNTIMED_COMMANDS.items() if f"| `pasp {n}` | {why} |" not in page]


def test_a_program_is_charged_for_its_memory_and_its_children():
    spin = "import time\nwhile time.process_time() < 0.2: pass"
    child = f"subprocess.run([sys.executable, '-c', {spin!r}])"
    code = f"import subprocess, sys; held = b'x' * 2**27; {child}"
    cost = Cost()
    with psutil.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as process:
        cost.of_program(process, b"")
    assert cost.peak_bytes > 2**27 and cost.cpu_seconds >= 0.2


def test_pasting_replaces_the_tables_and_nothing_else(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- tables -->\nold\n<!-- end of tables -->\nafter\n")
    paste(r"| new \1 |", page)
    assert page.read_text() == (
        "before\n<!-- tables -->\n\n| new \\1 |\n\n<!-- end of tables -->\nafter\n"
    )
    page.write_text("no place")
    with pytest.raises(PaspError, match="lacks the lines"):
        paste("new", page)
