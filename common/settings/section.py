"""What all sections of the configuration share."""

from pydantic import BaseModel


class Section(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    pass
