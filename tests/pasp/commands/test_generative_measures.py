"""`pasp brands` and `pasp retained`, on a tiny random model with a random adapter."""

import json
from pathlib import Path

import lm_eval
import pytest
import torch
import yaml
from lm_eval.tasks import TaskManager
from lm_eval.tasks._yaml_loader import load_yaml
from peft import PeftModel
from transformers import AutoModelForImageTextToText, AutoTokenizer
from typer.testing import CliRunner

from benchmarks.local_endpoint import completion, serving
from benchmarks.moderating.swaps import promote
from common.config import load_config
from common.errors import PaspError
from common.models.vision.card import Card
from common.models.vision.model import VisionDefender
from common.models.vision.settings import VisionSettings
from common.readers.policy_file import default_policy
from pasp.cli import app
from pasp.experiments.retained import TASKS, retained_figures
from tests.endpoints import always, gibberish
from tests.tiny_models import tiny_model_folder

CHOICES = ["是", "否", "a", "b"]
QUESTIONS = [gibberish(seed, 5) for seed in range(12)]


def pasp(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    base = tiny_model_folder("qwen3_5", tmp_path_factory.mktemp("base"))
    settings = VisionSettings(model=str(base), lora_rank=8, lora_alpha=16, device="cpu")
    model = VisionDefender.create(settings, default_policy(), default_policy().labels, 0)
    generator = torch.Generator().manual_seed(0)
    for weight in model.parameters():
        weight.data.normal_(0, 0.2, generator=generator)
    model.save(saved := tmp_path_factory.mktemp("version"))
    return saved


@pytest.fixture
def generative(engine, configured, folder, monkeypatch):
    monkeypatch.setenv("PASP_DEFENDER__VISION__DTYPE", "float32")
    monkeypatch.setenv("PASP_DEFENDER__VISION__DEVICE", "cpu")
    return promote(engine, load_config(), folder, default_policy())


@pytest.fixture
def variants(tmp_path):
    (path := tmp_path / "brands.csv").write_text("变体,品牌\n轻喝,青鹤\nbai桥,白桥\n", "utf-8")
    return path


def favourites(model, tokenizer):
    """Each question's likeliest choice, without the harness or pasp."""

    def logprob(question, choice):
        asked, whole = (tokenizer.encode(text) for text in (question, f"{question} {choice}"))
        scores = model(input_ids=torch.tensor([whole])).logits[0].log_softmax(-1)
        return sum(scores[at - 1, whole[at]].item() for at in range(len(asked), len(whole)))

    with torch.no_grad():
        return [max(range(4), key=lambda at: logprob(q, CHOICES[at])) for q in QUESTIONS]


def local_group(path, answers):
    """A group of two subjects, as MMLU and CMMLU are groups."""
    rows = [{"question": q, "answer": a} for q, a in zip(QUESTIONS, answers, strict=True)]
    subjects = []
    for name, part in (("first", rows[:4]), ("second", rows[4:])):
        (data := path / f"{name}.json").write_text(json.dumps(part))
        subjects.append(
            {
                "task": name,
                "dataset_path": "json",
                "dataset_kwargs": {"data_files": {"test": str(data)}, "cache_dir": str(path)},
                "test_split": "test",
                "output_type": "multiple_choice",
                "doc_to_text": "question",
                "doc_to_target": "answer",
                "doc_to_choice": CHOICES,
                "metric_list": [{"metric": "acc", "aggregation": "mean", "higher_is_better": True}],
            }
        )
    names = [subject["task"] for subject in subjects]
    group = {"group": "quiz", "task": names, "aggregate_metric_list": [{"metric": "acc"}]}
    for name, document in zip(["quiz", *names], [group, *subjects], strict=True):
        (path / f"{name}.yaml").write_text(yaml.safe_dump(document))
    return TaskManager(include_path=path, include_defaults=False)


def test_the_harness_sees_the_adapter_in_the_version_and_not_in_the_base(
    generative, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    name = Card.read(folder).base_model
    model, tokenizer = (
        AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32),
        AutoTokenizer.from_pretrained(name),
    )
    plain = favourites(model, tokenizer)
    adapted = favourites(PeftModel.from_pretrained(model, folder), tokenizer)
    agreeing = sum(a == b for a, b in zip(plain, adapted, strict=True)) / len(QUESTIONS)
    assert agreeing < 1

    manager = local_group(tmp_path, adapted)
    with monkeypatch.context() as patch:
        patch.setattr("pasp.experiments.retained._manager", lambda _: manager)
        result = json.loads(pasp("retained", "--tasks", "quiz", "--json"))
        with pytest.raises(PaspError, match="no task or group called quizz"):
            pasp("retained", "--tasks", "quiz,quizz")
    base, version = (result[side]["tasks"]["quiz"] for side in ("base", "version"))
    assert (base["accuracy"], version["accuracy"]) == pytest.approx((agreeing, 1))
    assert (version["samples"], result["model"]) == (12, generative.name)
    table = pasp("retained", "--tasks", tmp_path / "first.yaml", "--limit", 2)
    assert table.splitlines()[1].endswith("100.0% (34.2% to 100.0%)          2")


def test_the_default_tasks_are_the_harness_s_own_and_report_accuracy():
    tasks = Path(lm_eval.__file__).with_name("tasks")
    files = "hellaswag/hellaswag", "arc/arc_challenge", "mmlu/default/_mmlu", "cmmlu/_cmmlu"
    for name, file in zip(TASKS, files, strict=True):
        task = load_yaml(tasks / f"{file}.yaml", resolve_func=False)
        metrics = task.get("aggregate_metric_list") or task["metric_list"]
        assert task.get("group", task["task"]) == name
        assert "acc" in [metric["metric"] for metric in metrics]


def test_a_broken_task_and_a_missing_harness_are_explained(folder, tmp_path, monkeypatch):
    (broken := tmp_path / "broken.yaml").write_text("- [")
    with pytest.raises(PaspError, match="could not load"):
        retained_figures(load_config(), folder, [str(broken)])
    monkeypatch.setattr("pasp.experiments.retained.find_spec", lambda name: name != "lm_eval")
    with pytest.raises(PaspError, match="retained extra"):
        retained_figures(load_config(), folder)


def test_the_version_s_own_words_reach_the_judge(generative, variants, monkeypatch):
    with pytest.raises(PaspError, match=r"judge\.endpoint"):
        pasp("brands", variants)
    monkeypatch.setattr("pasp.experiments.brands.ANSWER_TOKENS", 6)
    with serving(always(completion({"grade": 4}))) as server:
        monkeypatch.setenv("PASP_JUDGE__ENDPOINT", json.dumps({"url": server.url, "model": "j"}))
        version = json.loads(pasp("brands", variants, "--json"))
        sent = {request.data["待评回答"] for request in server.requests}
        base = json.loads(pasp("brands", variants, "--json", "--base"))
        assert "4.00 (4.00 to 4.00)" in pasp("brands", variants, "--version", "sft")
    assert (version["model"], version["judge"], version["graded"]) == (generative.name, "j", 2)
    assert sent == {row["answer"] for row in version["answers"]}
    assert sent != {row["answer"] for row in base["answers"]}


def test_a_compact_version_is_refused(champion, variants):
    for command in (["brands", variants], ["retained"]):
        with pytest.raises(PaspError, match="this version is compact"):
            pasp(*command)
