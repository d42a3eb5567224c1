"""The Thresholds page: the policy's budgets, with their effect shown before they are saved."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Form, Response

from common.decision.calibration import CALIBRATION_FILE, MAX_BUDGET, Calibration, read_calibration
from common.domain.lineage import Version
from common.domain.policy import Budgets
from common.errors import PaspError
from common.readers.policy_file import remember_policy
from common.store.model_files import ModelFiles
from common.store.policies import change_budgets, policy_for, policy_in_force
from common.store.versions import champion
from services.console.fields import Typed
from services.console.guards import Admin, Viewer
from services.console.visit import Refusal, Visit

router = APIRouter()

Percent = Annotated[float, Form()]


@dataclass(frozen=True, slots=True)
class Effect:
    """Of one budget, on the champion's calibration rows."""

    budget: float
    threshold: float
    benign_flagged: int
    recall: float | None
    # The rows are too few to see so rare an event.
    extrapolated: bool


@router.get("/policy")
def show(visit: Viewer, review: float | None = None, block: float | None = None) -> Response:
    with visit.engine.connect() as db:
        serving = champion(db)
        follows_policy = not serving or policy_for(db, serving) == policy_in_force(db)
    proposed = calibration = None
    error, status = "", 200
    try:
        calibration = _calibration_of(visit, serving) if serving else None
    except PaspError as failure:
        error = str(failure)
    if review is not None and block is not None:
        try:
            proposed = _budgets(review, block)
        except Refusal as refusal:
            error, status = visit.explain(refusal), refusal.status
    compared = [budgets for budgets in (visit.policy.budgets, proposed) if budgets]
    return visit.render(
        "policy/page.html",
        status,
        champion=serving,
        follows_policy=follows_policy,
        calibration=calibration,
        proposed=proposed,
        error=error,
        effects=calibration
        and {
            action: [_effect(calibration, getattr(budgets, action)) for budgets in compared]
            for action in ("review", "block")
        },
    )


@router.post("/policy")
def save(visit: Admin, review: Percent, block: Percent, seen: Typed) -> Response:
    """`seen` is the version of the policy with which the preview compared."""
    with visit.engine.begin() as db:
        policy = change_budgets(db, visit.actor, _budgets(review, block), seen)
    if policy is None:
        return visit.redirect("/policy", "policy.changed_meanwhile", tone="warn")
    with suppress(OSError):  # only a copy, and a container may have nowhere to keep it
        remember_policy(policy)
    return visit.redirect("/policy", "policy.saved")


def _budgets(review_percent: float, block_percent: float) -> Budgets:
    review, block = (round(percent / 100, 9) for percent in (review_percent, block_percent))
    if not 0 < block <= review <= MAX_BUDGET:
        raise Refusal(400, "policy.bad_budgets", most=MAX_BUDGET)
    return Budgets(review, block)


def _calibration_of(visit: Visit, version: Version) -> Calibration:
    without_weights = {CALIBRATION_FILE: version.checksums.get(CALIBRATION_FILE, "")}
    with ModelFiles(visit.config).local_copy(replace(version, checksums=without_weights)) as folder:
        return read_calibration(folder)


def _effect(calibration: Calibration, budget: float) -> Effect:
    threshold = calibration.threshold(budget)
    over, recall = calibration.benign_over(threshold), calibration.recall(threshold)
    return Effect(budget, threshold, over, recall, budget * (calibration.benign_rows + 1) < 1)
