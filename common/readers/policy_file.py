"""The policy as a YAML file."""

import os
import re
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, ValidationError

from common.config import home_dir
from common.domain.policy import BENIGN, OPENAI_CATEGORIES, Budgets, Category, Policy, label_key
from common.errors import PaspError
from common.readers.decoding import decoded
from common.readers.examples import storable
from common.readers.records import MAX_NESTING, BadRow, excerpt
from common.readers.table import open_seekable

MAX_POLICY_CHARS = 200_000
MAX_CATEGORIES = 100

# Pasted from a web page or typed in a Chinese input method, where YAML needs plain spaces.
_ODD_SPACES = re.compile(r"(?:^|(?<=[-:]))[ \xa0\u3000]+", re.MULTILINE)


def _percent(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith(("%", "％")):
        return float(f"{value.strip()[:-1].strip()}e-2")
    return value


def _listed(value: Any) -> Any:
    """Aliases may be typed on one line, and Chinese commas do not separate a YAML list."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return value
    parts = re.split("[,，、]", value) if isinstance(value, str) else items
    return [alias for part in parts for alias in re.split("[，、]", part) if alias.strip()]


_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
_Share = Annotated[float, BeforeValidator(_percent), Field(gt=0, lt=1)]


class _Category(BaseModel, extra="forbid"):
    id: _Name
    name: _Name | None = None
    aliases: Annotated[tuple[_Name, ...], BeforeValidator(_listed)] = ()
    rule: Annotated[str, StringConstraints(strip_whitespace=True)] = ""
    enabled: bool = True
    openai: Annotated[tuple[_Name, ...], BeforeValidator(_listed)] = ()


class _Budgets(BaseModel, extra="forbid"):
    review: _Share = Budgets().review
    block: _Share = Budgets().block


class _Policy(BaseModel, extra="forbid"):
    name: _Name = "custom"
    budgets: _Budgets = _Budgets()
    categories: list[_Category] = Field(max_length=MAX_CATEGORIES)


class _Loader(yaml.BaseLoader):
    """Reads every value as typed, so that the labels no, 0 and 010 stay what they are."""

    def __init__(self, text: str, name: str) -> None:
        super().__init__(_ODD_SPACES.sub(lambda spaces: " " * len(spaces[0]), text))
        self.name = name
        self._depth = self._size = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Bounds the depth, and the size with every *alias written out."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self._refusal(f"it is nested over {MAX_NESTING} levels deep. Flatten it.")
        before, is_alias = self._size, self.check_event(yaml.AliasEvent)
        node: Any = super().compose_node(parent, index)
        if is_alias:
            self._size += self._sizes.get(node, 0)
        else:
            self._size += max(1, len(node.value)) if isinstance(node, yaml.ScalarNode) else 1
            self._sizes[node] = self._size - before
        if self._size > MAX_POLICY_CHARS:
            raise self._refusal(
                f"with each *alias written out, it is over {MAX_POLICY_CHARS:,} characters long. "
                "Use fewer."
            )
        self._depth -= 1
        return node

    def _refusal(self, problem: str) -> BadRow:
        return BadRow(self.name, self.get_mark().line + 1, problem)

    def construct_scalar(self, node: Any) -> str:
        return storable(str(super().construct_scalar(node)))

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, value in node.value:
            if key.value in seen:
                problem = f"the key {excerpt(key.value)} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
            if value.value in ("", "~", "null") and not value.style:
                mapping.pop(key.value, None)
        return mapping


def load_policy(path: Path) -> Policy:
    with open_seekable(path) as file, decoded(file, str(path)) as stream:
        return parse_policy(stream.read(MAX_POLICY_CHARS + 1), str(path))


@cache
def default_policy() -> Policy:
    text = Path(__file__).with_name("default_policy.yaml").read_text("utf-8")
    return parse_policy(text, "The default policy")


def parse_policy(text: str, name: str) -> Policy:
    if len(text) > MAX_POLICY_CHARS:
        raise PaspError(f"{name} is over {MAX_POLICY_CHARS:,} characters long. Shorten its rules.")
    try:
        document = _Loader(text, name).get_single_data()
    except (ValueError, OverflowError) as error:
        raise PaspError(f"{name} has a \\U escape that is no character. Remove it.") from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{name}, line {mark.line + 1}" if mark else name
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise PaspError(
            f"{where}: {problem}. Correct the YAML: indent with spaces, write ': ' after a key, "
            "and quote a value that holds one."
        ) from error
    if not isinstance(document, dict):
        raise PaspError(f"{name} is not a policy: it needs `categories:`. `pasp init` drafts one.")
    try:
        parsed = _Policy.model_validate(document)
    except ValidationError as error:
        faults = "; ".join(map(_fault, error.errors()[:5]))
        raise PaspError(f"{name}: {faults}. Correct the file.") from error
    return _checked(parsed, name)


def _fault(error: Any) -> str:
    path = error["loc"]
    place = " > ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in path)
    if error["type"] != "extra_forbidden":
        return f"{place}: {error['msg']}"
    models: tuple[type[BaseModel], ...] = (_Policy, _Budgets, _Category)
    return (
        f"{place}: unknown key (the keys here are {', '.join(models[len(path) - 1].model_fields)})"
    )


def _checked(parsed: _Policy, name: str) -> Policy:
    categories = [_category(entry, name) for entry in parsed.categories]
    ids = [category.id for category in categories]
    if repeated := [id_ for id_ in ids if ids.count(id_) > 1]:
        raise PaspError(
            f"{name}: two categories have the id {repeated[0]!r}. Rename or merge them."
        )
    policy = Policy(
        parsed.name,
        tuple(category for category in categories if category.id != BENIGN),
        next((category for category in categories if category.id == BENIGN), Policy.benign),
        Budgets(parsed.budgets.review, parsed.budgets.block),
    )
    owners: dict[str, str] = {}
    for category in policy.categories:
        for spelling in (category.id, category.name, *category.aliases):
            if (owner := owners.setdefault(label_key(spelling), category.id)) != category.id:
                raise PaspError(
                    f"{name}: {spelling!r} stands for both {owner} and {category.id}. Keep it in "
                    f"one of them; the category of harmless text must have the id {BENIGN}."
                )
    if not any(category.enabled for category in policy.violations):
        raise PaspError(f"{name} has no enabled violation category. Add or enable one.")
    if not policy.benign.enabled:
        raise PaspError(f"{name}: {BENIGN} cannot be disabled. Remove its `enabled` key.")
    if policy.budgets.block > policy.budgets.review:
        raise PaspError(
            f"{name}: the block budget ({policy.budgets.block:g}) is above the review budget "
            f"({policy.budgets.review:g}), which includes it. Lower block or raise review."
        )
    return policy


def _category(entry: _Category, name: str) -> Category:
    if not re.fullmatch(r"[\w/-]+", entry.id):
        raise PaspError(
            f"{name}: the id {entry.id!r} may hold only letters, digits, _, - and /. "
            "Put the full wording in `name`."
        )
    if unknown := set(entry.openai) - set(OPENAI_CATEGORIES):
        raise PaspError(
            f"{name}: {min(unknown)!r} is not one of OpenAI's categories. "
            f"Choose from: {', '.join(OPENAI_CATEGORIES)}."
        )
    id_ = BENIGN if label_key(entry.id) == BENIGN else entry.id
    return Category(id_, entry.name or id_, entry.rule, entry.aliases, entry.enabled, entry.openai)


def dump_policy(policy: Policy) -> str:
    document = {
        "name": policy.name,
        "budgets": asdict(policy.budgets),
        "categories": [
            {key: getattr(category, key) for key in _Category.model_fields}
            for category in policy.categories
        ],
    }
    return yaml.safe_dump(document, allow_unicode=True, sort_keys=False, default_flow_style=False)


def remember_policy(policy: Policy) -> None:
    """Keeps a copy of the stored policy for commands that run without the database."""
    path = _copy_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".policy-{os.getpid()}.yaml")
    note = "# A copy of the policy in force. To change it, pass an edited file to --policy.\n"
    draft.write_text(note + dump_policy(policy), "utf-8")
    draft.replace(path)


def remembered_policy() -> Policy | None:
    return load_policy(_copy_path()) if _copy_path().exists() else None


def _copy_path() -> Path:
    return home_dir() / "policy.yaml"
