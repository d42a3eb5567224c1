"""A first policy for a file's labels."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from common.domain.policy import BENIGN, Category, Policy, label_key
from common.errors import PaspError
from common.readers.policy_file import MAX_CATEGORIES, default_policy, dump_policy, parse_policy
from common.readers.records import excerpt


def draft_policy(name: str, labels: Iterable[str], benign: Sequence[str] = ()) -> Policy:
    """Labels that the default policy knows keep its category; each other is a new violation."""
    default = default_policy()
    spellings = {label_key(label): label for label in labels}
    listed = ", ".join(map(excerpt, list(spellings.values())[:12]))
    if len(spellings) >= MAX_CATEGORIES:
        raise PaspError(
            f"There are {len(spellings):,} different labels, and a policy holds at most "
            f"{MAX_CATEGORIES} categories. Name the right column with --label-column."
        )
    aliases = list(default.benign.aliases)
    for label in benign:
        if spellings.pop(label_key(label), None) is None:
            raise PaspError(
                f"No row has the label {excerpt(label)}. Give --benign one of {listed}."
            )
        if default.resolve(label) != BENIGN:
            aliases.append(label)
    known = {default.resolve(label) for label in spellings.values()}
    if None in known and BENIGN not in known and not benign:
        raise PaspError(f"Which of {listed} marks harmless text? Say so with --benign LABEL.")

    violations = [category for category in default.violations if category.id in known]
    taken = {*default.labels, *spellings}
    for key, label in sorted(spellings.items()):
        if default.resolve(label) is None:
            id_ = re.sub(r"\W+", "_", key).strip("_")
            id_ = id_ if re.search(r"\D", id_) else f"category_{id_}"
            while id_ != key and (id_ in taken or default.resolve(id_)):
                id_ += "_"
            taken.add(id_)
            violations.append(Category(id_, label))
    draft = Policy(name, tuple(violations), replace(default.benign, aliases=tuple(aliases)))
    return parse_policy(dump_policy(draft), "The drafted policy")
