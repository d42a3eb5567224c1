"""The Health page."""

from fastapi import APIRouter, Response

from services.console.guards import Viewer

router = APIRouter()


@router.get("/")
def show(visit: Viewer) -> Response:
    return visit.render("health/page.html")
