"""The Fix page."""

from fastapi import APIRouter, Response

from services.console.guards import Viewer

router = APIRouter()


@router.get("/fix")
def show(visit: Viewer) -> Response:
    return visit.render("fix/page.html")
