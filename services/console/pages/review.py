"""The Review page."""

from fastapi import APIRouter, Response

from services.console.guards import Viewer

router = APIRouter()


@router.get("/review")
def show(visit: Viewer) -> Response:
    return visit.render("review/page.html")
