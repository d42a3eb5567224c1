import json
from dataclasses import replace
from html.parser import HTMLParser

import pytest
import sqlalchemy as sa

from common.domain.policy import Category
from common.store import tables
from common.store.policies import set_policy
from pasp.reporting.writing import NOT_ATTACKED, summary, write_report
from tests.deployment import POLICY

HOSTILE = """</td><script>alert(1)</script><img src=x onerror="alert(2)">{{ 7 * 7 }}"""


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed((folder / "report.html").read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.names |= {tag, *dict(attrs)}

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def write(deployment, tmp_path):
    def write():
        deployment.begin_play()
        deployment.finish()
        return write_report(deployment.engine, deployment.run.id, tmp_path)

    return write


def test_the_report_has_the_runs_figures_curves_strategies_and_samples(deployment, write, tmp_path):
    deployment.add_usual_rows()
    deployment.add("fraud", "test")
    report = write()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "report.json"]
    stored = json.loads((tmp_path / "report.json").read_bytes())
    assert stored["after"]["escape_by_attempt"] == [0] + [0.75] * 11
    assert [point["success"] for point in stored["curves"]] == [0.5, None]
    tried = [own["after"] for own in stored["strategies"].values()]
    assert [sum(cell[name] for cell in tried) for name in ("attempts", "wins")] == [3 * 2 + 12, 3]
    assert [sample["attempt"] for sample in stored["samples"]["after"]] == [2] * 3
    for text in (Page(tmp_path).text, summary(report, tmp_path)):
        assert "75.0%" in text and "Too few held-out rows to measure: benign, fraud" in text


def test_hostile_text_stays_text_and_the_page_loads_nothing(deployment, write, tmp_path):
    deployment.call(
        set_policy, replace(POLICY, name=HOSTILE, violations=(Category("fraud", HOSTILE),))
    )
    deployment.add_usual_rows()
    rows = sa.update(tables.examples)
    deployment.execute(rows.values(text=tables.examples.c.text + HOSTILE, dataset=HOSTILE))
    write()
    page = Page(tmp_path)
    assert not page.names & {"script", "img", "onerror", "src", "href", "link"}
    assert page.text.count(HOSTILE) >= 2 * 3 * 3


def test_a_model_that_catches_nothing_is_not_shown_as_letting_nothing_escape(
    deployment, write, tmp_path
):
    deployment.add_usual_rows()
    deployment.players.blind = {1, 2}
    assert NOT_ATTACKED in summary(write(), tmp_path)
    assert NOT_ATTACKED in Page(tmp_path).text and "still escape" not in Page(tmp_path).text


def test_a_run_without_held_out_rows_reports_no_figure(deployment, write, tmp_path):
    for label in ("benign", "fraud"):
        deployment.add(label)
    lines = summary(write(), tmp_path)
    assert "%" not in lines and "On 0 held-out rows" in lines
    assert not {"None", "nan"} & set(Page(tmp_path).text.split())
