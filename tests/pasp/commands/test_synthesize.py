import itertools
import json

import pytest
from typer.testing import CliRunner

from benchmarks.local_endpoint import completion, serving
from pasp.cli import app
from tests.endpoints import always, end_pauses, gibberish

POLICY = """
name: shop
categories:
  - {id: benign, name: 正常}
  - {id: scalping, name: 倒票, rule: 加价转卖门票。}
  - {id: grooming, name: 危害儿童, rule: 涉及未成年人的色情内容。}
"""


def writer_and_judge():
    numbers = itertools.count()

    def respond(request):
        if text := request.data.get("文本"):
            label = "scalping" if "出票" in text else "正常"
            return completion({"label": label, "natural": True, "minors": "隐晦" in text})
        mark, other = ("出票", "看戏") if "违反" in request.data["要求"] else ("看戏", "出票")
        one, two, *rest = (gibberish(next(numbers)) for _ in range(5))
        good = [f"{mark}{one}13700001234", mark + two]
        bad = [f"{mark}{two}！", other + rest[0], f"{mark}初中生{rest[1]}", f"{mark}隐晦{rest[2]}"]
        return completion({"posts": good + bad})

    return respond


@pytest.fixture
def server(database_url, broker_url, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.yaml").write_text(POLICY, "utf-8")
    with serving(writer_and_judge()) as server:
        endpoint = json.dumps({"url": server.url, "model": "writer", "concurrency": 1})
        monkeypatch.setenv("PASP_DATABASE_URL", database_url)
        monkeypatch.setenv("PASP_BROKER_URL", broker_url)
        monkeypatch.setenv("PASP_ATTACKER__ENDPOINTS", f'{{"a": {endpoint}}}')
        monkeypatch.setenv("PASP_JUDGE__ENDPOINT", endpoint)
        yield server


def synthesize(*more):
    return CliRunner().invoke(app, ["synthesize", "--policy", "policy.yaml", "--rows", "4", *more])


def test_a_checked_and_marked_set_is_written_and_can_be_imported(server, tmp_path):
    assert synthesize().exit_code == 0
    content = (tmp_path / "model-written.jsonl").read_text("utf-8")
    rows = list(map(json.loads, content.splitlines()))
    kinds = sorted((row["label"], row["text"][:2]) for row in rows)
    assert kinds == [("benign", "看戏")] * 4 + [("scalping", "出票")] * 4
    assert {(row["origin"], row["model"]) for row in rows} == {("model-written", "writer")}
    assert not any(part in content for part in ("初中生", "隐晦", "！", "00001234"))
    assert not any(part in str(r.data) for r in server.requests for part in ("初中生", "儿童"))
    imported = CliRunner().invoke(app, ["import", "model-written.jsonl", "--policy", "policy.yaml"])
    assert "Imported 8 new rows" in imported.output
    assert "exists already" in str(synthesize().exception)


def test_a_category_about_minors_is_refused(server):
    assert "never written" in str(synthesize("--category", "grooming").exception)
    assert server.requests == []


def test_nothing_is_written_if_the_model_refuses(server, tmp_path):
    server.respond = always(completion(None, refusal="No."))
    assert "No violations of scalping" in str(synthesize().exception)
    assert [path.name for path in tmp_path.iterdir()] == ["policy.yaml"]


def test_after_the_cap_status_says_why_and_the_command_goes_on(server, engine, monkeypatch):
    monkeypatch.setenv("PASP_JUDGE__DAILY_TOKENS", "300")
    assert "judge.daily_tokens" in str(synthesize().exception)
    status = CliRunner().invoke(app, ["status"]).output
    assert "Paused:   judge: The cap of 300" in status
    assert "Today:    judge: 3 answered; 300 tokens in, 60 out" in status
    monkeypatch.delenv("PASP_JUDGE__DAILY_TOKENS")
    end_pauses(engine)
    assert synthesize().exit_code == 0
    judged = [request.data["文本"] for request in server.requests if "文本" in request.data]
    assert len(judged) == len(set(judged))


def test_without_endpoints_it_says_what_to_configure():
    assert "judge.endpoint" in str(synthesize().exception)
