import json

import pytest
from typer.testing import CliRunner

from common.domain.fix import FixState
from common.errors import PaspError
from pasp.cli import app
from pasp.commands import fix as command
from tests.fixing import MISSED, NO_FILES, OTHER_MISSED, Fixing

pytestmark = pytest.mark.usefixtures("configured")


def pasp(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def listed():
    return [json.loads(line) for line in pasp("fixes", "list", "--json").stdout.splitlines()]


def test_a_fix_is_kept_while_the_loop_is_not_running(caplog, monkeypatch):
    given = pasp("fix", "来玩\x1b[2J", "--label", "博彩", "--context", "标题")
    assert given.exit_code == 0 and "is queued" in given.stdout and "\x1b" not in given.stdout
    assert "pasp up" in caplog.text
    assert [(fix["label"], fix["context"]) for fix in listed()] == [("gambling", "标题")]
    monkeypatch.setattr(command, "STOPPED_SECONDS", 0)
    with pytest.raises(PaspError, match="pasp up"):
        pasp("fix", "再来", "--label", "gambling", "--wait")


def test_a_file_is_taken_whole_or_not_at_all(tmp_path):
    file = tmp_path / "posts.csv"
    file.write_text("text,label\n来玩,gambling\n你好,benign\n来玩,fraud\n")
    with pytest.raises(PaspError, match=r"Post 3 .* another label"):
        pasp("fix", "--file", file)
    assert listed() == []
    file.write_text("text,label\n来玩,gambling\n你好,benign\n来玩,gambling\n")
    assert len(pasp("fix", "--file", file, "--json").stdout.splitlines()) == len(listed()) == 2


@pytest.mark.parametrize(
    ("label", "status", "said"),
    [("fraud", 0, "100.0% of 5"), ("abuse", 1, "without this category")],
)
def test_waiting_ends_with_the_report(deployment, monkeypatch, label, status, said):
    fixing = Fixing(deployment)
    monkeypatch.setattr(command, "time", Clock(fixing))
    done = pasp("fix", f"{MISSED} post", "--label", label, "--wait")
    assert done.exit_code == status and said in done.stdout


class Clock:
    """Moves the loop on instead of sleeping, and publishes one version that has learnt the post."""

    def __init__(self, fixing):
        self._fixing, self._ticks = fixing, 0

    def monotonic(self):
        return 0

    def sleep(self, _):
        self._ticks += 1
        assert self._ticks < 50
        self._fixing.step()
        if self._ticks == 3:
            self._fixing.publish({MISSED: "fraud"})


def test_feedback_is_approved_and_rejected_by_id(deployment):
    fixing = Fixing(deployment)
    good, bad = (fixing.give(script, approved=False) for script in (MISSED, OTHER_MISSED))
    pasp("fixes", "approve", good.id), pasp("fixes", "reject", bad.id)
    assert [fix["state"] for fix in listed()] == ["rejected", "queued"]
    assert "is rejected" in pasp("fixes", "show", bad.id).stdout


def test_an_undo_that_takes_other_fixes_back_needs_a_yes(deployment, monkeypatch):
    monkeypatch.setattr("common.store.model_files.ModelFiles.local_copy", NO_FILES.local_copy)
    fixing = Fixing(deployment)
    first, fix, _ = deployment.champion, fixing.give(), fixing.give(OTHER_MISSED)
    fixing.ship(fix, {MISSED: "fraud", OTHER_MISSED: "fraud"})
    with pytest.raises(PaspError, match="--yes"):
        pasp("fixes", "undo", fix.id)
    assert fixing.now(fix).state is FixState.SHIPPED and deployment.champion.id != first.id
    pasp("fixes", "undo", fix.id, "--yes")
    assert deployment.champion.id == first.id


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["fix"], "either"), (["fix", "来玩"], "--label"), (["fixes", "show", 10**30], "no fix")],
)
def test_bad_use_is_explained(arguments, cause):
    with pytest.raises(PaspError, match=cause):
        pasp(*arguments)
