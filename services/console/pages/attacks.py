"""The Attacks page."""

from fastapi import APIRouter, Response

from services.console.guards import Viewer

router = APIRouter()


@router.get("/attacks")
def show(visit: Viewer) -> Response:
    return visit.render("attacks/page.html")
