"""The Lists page: phrases that are allowed or denied outright."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Form, Response

from common.readers.options import ReadOptions
from common.readers.word_lists import denied_label, read_phrases, usable_phrases
from common.store.word_lists import Kind, count_entries, find_entries, list_phrases, unlist_phrases
from services.console.fields import Typed
from services.console.guards import Admin, UploadingAdmin, Viewer
from services.console.uploads import Upload, Uploaded
from services.console.visit import Visit

router = APIRouter()

PAGE_ENTRIES = 50
PREVIEWED_PHRASES = 60


@router.get("/lists")
def show(visit: Viewer, kind: Kind = "deny", search: str = "", after: str = "") -> Response:
    with visit.engine.connect() as db:
        counts, found = count_entries(db), find_entries(db, kind, search, after, PAGE_ENTRIES + 1)
    return visit.render(
        "lists/page.html",
        kind=kind,
        search=search,
        counts=counts,
        entries=found[:PAGE_ENTRIES],
        has_more=len(found) > PAGE_ENTRIES,
    )


@router.post("/lists/preview")
def preview(visit: UploadingAdmin, upload: Uploaded) -> Response:
    phrases, label = _phrases(upload), _label(visit, upload)
    with visit.engine.connect() as db:
        listed = count_entries(db, phrases)
    own, other = ("deny", "allow") if label else ("allow", "deny")
    return visit.render(
        "lists/preview.html",
        upload=upload,
        label=label,
        total=len(phrases),
        phrases=phrases[:PREVIEWED_PHRASES],
        known=listed[own],
        opposed=listed[other],
        single=sum(len(phrase) == 1 for phrase in phrases),
    )


@router.post("/lists")
def store(visit: UploadingAdmin, upload: Uploaded) -> Response:
    upload.check_previewed()
    phrases, label = _phrases(upload), _label(visit, upload)
    with visit.engine.begin() as db:
        list_phrases(db, visit.actor, phrases, label)
    page = "/lists" if label else "/lists?kind=allow"
    return visit.redirect(page, "lists.added", phrases=len(phrases))


@router.post("/lists/remove")
def remove(visit: Admin, kind: Annotated[Kind, Form()], phrase: Typed) -> Response:
    """The phrase is percent-encoded, since a browser would rewrite a line break in it."""
    with visit.engine.begin() as db:
        removed = unlist_phrases(db, visit.actor, [unquote(phrase)], kind)
    return visit.redirect(f"/lists?kind={kind}", "lists.removed", phrases=removed)


def _label(visit: Visit, upload: Upload) -> str | None:
    """None for the allow list."""
    category = upload.value("category")
    return denied_label(visit.policy, category) if category else None


def _phrases(upload: Upload) -> list[str]:
    column, sheet, encoding = map(upload.value, ("text_column", "sheet", "encoding"))
    typed = filter(str.strip, (upload.value("phrases") or "").splitlines())
    with upload.reading() as path:
        read = (
            read_phrases(path, ReadOptions(column, sheet=sheet, encoding=encoding)) if path else []
        )
        return usable_phrases([*typed, *read])
