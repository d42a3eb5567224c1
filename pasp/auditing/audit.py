"""An audit as one JSON document."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from common.config import Config
from common.decision.moderator import Moderator
from common.domain.example import Source
from common.errors import PaspError
from pasp.auditing.attacking import Attack
from pasp.auditing.filters import Filter, KeywordFilter, Uncategorised
from pasp.auditing.findings import side_figures, worst_entries
from services.attacker.rewriter import Rewriter
from services.coordinator.evaluation import to_rewrite
from services.coordinator.planning import players
from services.judge.protocol import Judge

log = logging.getLogger(__name__)


def audit_list(
    entries: Sequence[str],
    moderator: Moderator,
    rows: Sequence[Source],
    rewriter: Rewriter,
    judge: Judge,
    config: Config,
    seed: int,
) -> dict[str, Any]:
    policy = moderator.policy
    # The defender is told to pass a disabled category, so its rows count for neither side.
    enabled = {category.id for category in policy.categories if category.enabled}
    rows = [row for row in rows if row.label in enabled]
    if not rows:
        raise PaspError("Every row is of a disabled category. Give other rows with --eval.")
    harmful, benign = (
        _with_intents(part, judge)
        for part in to_rewrite(list(rows), config.coordinator.attacked_per_category)
    )
    keywords, attempts = KeywordFilter(entries), config.attacker.eval_attempts
    sides: dict[str, Filter] = {"list": keywords, "defender": Uncategorised(moderator)}
    trials = {}
    for side, target in sides.items():
        log.info("Attacking the %s.", side)
        trials[side] = Attack(target, rewriter, judge, config, seed).run(rows, harmful, benign)
    named = players(config.model_dump(mode="json"))
    return {
        "entries": len(keywords),
        "model": moderator.model_name,
        "policy": policy.version,
        "names": {category.id: category.name for category in policy.violations},
        "attacker": named["attacker"],
        "judge": named["judge"],
        "attempts": attempts,
        "seed": seed,
        "rows": len(rows),
        "datasets": sorted({row.dataset for row in rows}),
        **{side: side_figures(own, rows, harmful, attempts) for side, own in trials.items()},
        "worst_entries": worst_entries(keywords, trials["list"], rows),
    }


def _with_intents(rows: Sequence[Source], judge: Judge) -> list[Source]:
    intents = iter(judge.reference_intents([row for row in rows if not row.intent]))
    return [row if row.intent else replace(row, intent=next(intents)) for row in rows]
