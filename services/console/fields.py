"""The kinds of value that pages take from a form or an address."""

from typing import Annotated

from fastapi import Form, Path
from pydantic import AfterValidator, Field

from common.domain.ids import MAX_ID
from common.readers.examples import storable


def _as_typed(text: str) -> str:
    """A browser sends each line break as CRLF, though it shows and counts one character."""
    return storable(text).replace("\r\n", "\n")


Typed = Annotated[str, Form(), AfterValidator(_as_typed)]
Flag = Annotated[bool, Form()]

Id = Annotated[int, Field(ge=1, le=MAX_ID)]
PathId = Annotated[Id, Path()]
FormId = Annotated[Id, Form()]
