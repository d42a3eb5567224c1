"""The Try page."""

from fastapi import APIRouter, Response

from services.console.guards import Viewer

router = APIRouter()


@router.get("/try")
def show(visit: Viewer) -> Response:
    return visit.render("try/page.html")
