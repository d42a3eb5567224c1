"""The manual names only what exists: commands, options, settings, pages and headings."""

import re
import shlex
from dataclasses import fields
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from common.jobs import tasks
from common.models.protocols import Recipe
from docs import configuration
from pasp.cli import app

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PASP = get_command(app)
# Not `pasp` as a folder, a variant or a word of a comment.
INVOCATION = re.compile(r"(?:^|[ (])(?:\.venv/bin/)?(?:pasp|python3 run\.py) ([^#|>&)\n]+)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@cache
def tokens_of(page):
    blocks = MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def command_lines(page):
    """The arguments of each `pasp` or `run.py` command, and whether it is meant to be pasted."""
    for token in tokens_of(page):
        whole = token.type == "fence" and token.info == "sh"
        if whole or token.type == "code_inline":
            code = re.sub(r"\\\n| #.*", "", token.content)
            # A synopsis puts what is optional in brackets, and bars between choices.
            code = code if whole else re.sub(r"[\[\]|]", " ", code)
            for line in code.splitlines():
                for arguments in INVOCATION.findall(line):
                    yield shlex.split(arguments), whole


def fault_of(words, whole):
    words = words or ["run"]
    first = words[0]
    if first == "bench":
        return benchmark_fault(*words[1:])
    if first == "bundle":
        return fault_of(["fetch", "--to", *words[1:]], whole)
    if first in ("test", "--help"):
        return None
    command, words = PASP, ["run", *words] if first.startswith("-") else words
    while words and hasattr(command, "commands") and not words[0].isupper():
        if words[0] not in command.commands:
            return f"no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    options = {name for param in command.params for name in (*param.opts, *param.secondary_opts)}
    if unknown := {word for word in words if word.startswith("-")} - options - {"--help"}:
        return f"no option {min(unknown)}"
    return usage_fault(command, words) if whole else None


def usage_fault(command, words):
    """Only parses, so the files that an example names need not exist."""
    parser = command.make_parser(command.context_class(command))
    given, extra, _ = parser.parse_args(list(words))
    missing = [
        param.name for param in command.params if param.required and not given.get(param.name)
    ]
    return f"lacks {missing}, or has {extra} too many" if missing or extra else None


def benchmark_fault(name="NAME", *words):
    if name.isupper():
        return None
    program = ROOT / "benchmarks" / f"{name}.py"
    if not program.exists():
        return f"no benchmark {name}"
    source = program.read_text(encoding="utf-8")
    unknown = [word for word in words if word.startswith("--") and f'"{word}"' not in source]
    return f"no option {unknown[0]}" if unknown else None


def anchors_of(page):
    tokens = tokens_of(page)
    titles = [tokens[at + 1].content for at, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    for token in tokens_of(page):
        link = token.attrGet("href") or token.attrGet("src")
        if link and not (url := urlsplit(link)).scheme:
            target = (page.parent / url.path).resolve() if url.path else page
            if not target.exists() or (
                url.fragment and unquote(url.fragment) not in anchors_of(target)
            ):
                yield link


@each_page
def test_every_command_line_names_a_real_command_and_real_options(page):
    faults = {shlex.join(words): fault_of(words, whole) for words, whole in command_lines(page)}
    assert not {line: fault for line, fault in faults.items() if fault}


@each_page
def test_every_link_and_anchor_resolves(page):
    assert not list(broken_links(page))


@each_page
def test_every_setting_that_a_page_names_exists(page):
    names = [name for name, _ in configuration.walk()]
    dotted = {".".join(name[:end]) for name in names for end in range(1, len(name) + 1)}
    dotted |= {f"learner.recipe.{field.name}" for field in fields(Recipe)}
    dotted |= {task.name for task in vars(tasks).values() if isinstance(task, tasks.Task)}
    sections = "|".join({name[0] for name in names if len(name) > 1})
    code = [token.content for token in tokens_of(page) if token.type == "code_inline"]
    named = {m[0] for text in code if (m := re.match(rf"({sections})(\.\w+)+", text))}
    assert not named - dotted


def test_wrong_commands_and_links_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# Title\n`pasp fixes lost` `pasp up [--back]` `python3 run.py bench none`\n"
        "[a](#title) [b](#other) [c](gone.md)\n"
        "```sh\npasp export  # to where?\nA=1 pasp down now\npasp pin \\\n  7\n```\n"
    )
    assert [bool(fault_of(*line)) for line in command_lines(page)] == [True] * 5 + [False]
    assert list(broken_links(page)) == ["#other", "gone.md"]


def test_both_readmes_list_every_page():
    for readme in ("README.md", "README.zh.md"):
        text = (ROOT / readme).read_text(encoding="utf-8")
        assert not [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in text]


def test_every_setting_has_a_description():
    assert not [name for name, field in configuration.walk() if not field.description]


def test_the_configuration_page_is_up_to_date():
    page = configuration.PAGE.read_text(encoding="utf-8")
    assert page == configuration.current_page(), "Run `.venv/bin/python docs/configuration.py`."
    assert not [field.name for field in fields(Recipe) if f"`{field.name}`" not in page]
