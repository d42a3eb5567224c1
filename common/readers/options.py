"""What a user may say about a file, when its own headers and labels do not suffice."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    """A column is given by its name, or by its number from 1 in a table without a header."""

    text_column: str | None = None
    label_column: str | None = None
    context_column: str | None = None
    # From a label as the file spells it to a category of the policy.
    label_map: Mapping[str, str] = field(default_factory=dict)
    # The category of every row, in a file without labels.
    label: str | None = None
    sheet: str | None = None
    encoding: str | None = None


NO_OPTIONS = ReadOptions()
