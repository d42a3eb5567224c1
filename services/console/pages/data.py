"""The Data page: the labelled rows that are stored, and an upload of more."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa
from fastapi import APIRouter, Response

from common.domain.example import Role
from common.readers.examples import count_labels, read_examples
from common.readers.options import ReadOptions
from common.store.audit import record_change
from common.store.importing import Batch, import_examples
from common.store.sources import IMPORTED, has_user_rows
from common.store.tables import examples
from services.console.guards import UploadingAdmin, Viewer
from services.console.uploads import PREVIEWED_ROWS, Upload, Uploaded
from services.console.visit import Refusal, Visit

router = APIRouter()

MAX_SPELLINGS = 100


@router.get("/data")
def show(visit: Viewer) -> Response:
    origin, dataset, role = examples.c.origin, examples.c.dataset, examples.c.role
    counts = sa.select(origin, dataset, role, sa.func.count().label("rows")).where(IMPORTED)
    datasets: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    with visit.engine.connect() as db:
        for row in db.execute(counts.group_by(origin, dataset, role).order_by(dataset)):
            datasets[row.origin, row.dataset][row.role] = row.rows
    return visit.render("data/page.html", datasets=datasets, roles=list(Role))


@router.post("/data/preview")
def preview(visit: UploadingAdmin, upload: Uploaded) -> Response:
    options, batch, report, replaces_demo = _options(upload), None, None, False
    with upload.reading() as path:
        spellings = count_labels(_required(path), replace(options, label_map={}))
        if len(spellings) > MAX_SPELLINGS:
            raise Refusal(400, "data.too_many_labels", labels=len(spellings))
        meanings = {one: visit.policy.resolve(options.label_map.get(one, one)) for one in spellings}
        if all(meanings.values()):
            batch = _batch(visit, upload, _required(path))
    if batch:
        with visit.engine.connect() as db:  # never committed
            replaces_demo = batch.origin == "train" and not has_user_rows(db, "train")
            report = import_examples(db, [batch], bool(upload.value("relabel")))
    return visit.render(
        "data/preview.html",
        upload=upload,
        spellings=spellings,
        meanings=meanings,
        rows=batch and batch.examples[:PREVIEWED_ROWS],
        report=report,
        replaces_demo=replaces_demo,
    )


@router.post("/data")
def store(visit: UploadingAdmin, upload: Uploaded) -> Response:
    upload.check_previewed()
    with upload.reading() as path:
        batch = _batch(visit, upload, _required(path))
    with visit.engine.begin() as db:
        report = import_examples(db, [batch], bool(upload.value("relabel")))
        counts = {"added": report.added, "known": report.known, "relabelled": report.relabelled}
        record_change(
            db, visit.actor, "import", files=[batch.dataset], split=batch.origin, **counts
        )
    return visit.redirect("/data", "data.imported", added=report.added, known=report.known)


def _required(path: Path | None) -> Path:
    if path is None:
        raise Refusal(400, "data.no_file")
    return path


def _batch(visit: Visit, upload: Upload, path: Path) -> Batch:
    rows = read_examples(path, visit.policy, _options(upload))
    return Batch(path.name, "eval" if upload.value("split") == "eval" else "train", rows)


def _options(upload: Upload) -> ReadOptions:
    meanings = zip(upload.values("spelling"), upload.values("meaning"), strict=False)
    return ReadOptions(
        text_column=upload.value("text_column"),
        label_column=upload.value("label_column"),
        context_column=upload.value("context_column"),
        label_map={spelling: meaning for spelling, meaning in meanings if meaning},
        label=upload.value("label"),
        sheet=upload.value("sheet"),
        encoding=upload.value("encoding"),
    )
