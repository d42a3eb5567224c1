from typer.testing import CliRunner

from common.readers.policy_file import load_policy
from pasp.cli import app


def test_a_draft_is_written_once_and_never_overwritten(tmp_path):
    data, output = tmp_path / "a.csv", tmp_path / "p.yaml"
    data.write_text("text,label\n一,no\n二,yes\n", "utf-8")
    arguments = ["init", str(data), "--output", str(output), "--benign"]
    assert CliRunner().invoke(app, [*arguments, "no"]).exit_code == 0
    assert "exists already" in str(CliRunner().invoke(app, [*arguments, "yes"]).exception)
    assert load_policy(output).resolve("no") == "benign"
