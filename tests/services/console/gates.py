"""Versions and gate decisions to show, with no training behind them."""

from common.domain.decision import Reason
from common.store.versions import add_version, record_ruling


def successor(db, version):
    """It shares its parent's files."""
    kept = {"lineage_id": version.lineage_id, "folder": version.folder, "groups": 0, "metrics": {}}
    return add_version(db, generation=version.generation + 1, checksums=version.checksums, **kept)


def figures(version_id, escape_rate, plain_fpr=0.02):
    rates = {"escape_rate": escape_rate, "plain_fpr": plain_fpr, "disguised_fpr": 0.03}
    counts = {"rows": 3000, "attacked": 500, "benign_rows": 2000, "disguised_rows": 2000}
    return {"version": version_id, "macro_f1": 0.9, **rates, **counts}


def gate(db, sft, ruling):
    """A successor of `sft` from which fewer attacks escape, and the gate's ruling on it."""
    head, rival = successor(db, sft), figures(sft.id, 0.8)
    measured = {"head": figures(head.id, 0.4), "champion": rival, "sft": rival}
    grounds = [Reason("better", "champion", "escapes", before=400, after=200, rows=500)]
    record_ruling(db, head.id, ruling, grounds, figures=measured)
    return head
