"""Checks the client against the pinned vLLM's source, unpacked in the folder `VLLM_SOURCE`."""

import ast
import dataclasses
import os
import re
from pathlib import Path

import pytest
import yaml
from safetensors.torch import load_file

from services.defender.vllm import server as client
from services.defender.vllm.defender import _MAX_BIASED_TOKENS

SOURCE = Path(os.environ.get("VLLM_SOURCE", ""))
COMPOSE = Path(__file__).parents[4] / "docker-compose.yml"
TOKENS = "entrypoints/scale_out/token_in_token_out"

pytestmark = pytest.mark.skipif("VLLM_SOURCE" not in os.environ, reason="VLLM_SOURCE is not set")


def text(path):
    return (SOURCE / "vllm" / path).read_text()


def class_body(path, name):
    classes = (node for node in ast.parse(text(path)).body if isinstance(node, ast.ClassDef))
    return next(node.body for node in classes if node.name == name)


def fields(path, *names):
    nodes = (node for name in names for node in class_body(path, name))
    return {node.target.id for node in nodes if isinstance(node, ast.AnnAssign)}


def assigned(path, name, attribute):
    for node in class_body(path, name):
        if ast.unparse(node).startswith(attribute) and hasattr(node, "value"):
            return node.value


def mapping(path, name, attribute):
    """All the dict literals of a class attribute, merged."""
    dicts = [n for n in ast.walk(assigned(path, name, attribute)) if isinstance(n, ast.Dict)]
    return {key: value for node in dicts for key, value in ast.literal_eval(node).items()}


def test_it_is_the_pinned_version():
    assert f"\nVersion: {client.VLLM_VERSION}\n" in (SOURCE / "PKG-INFO").read_text()


def test_every_route_exists_and_is_behind_the_key():
    routers = [TOKENS, "entrypoints/serve/lora", "entrypoints/openai/models"]
    routes = "".join(text(f"{folder}/api_router.py") for folder in routers)
    guard = re.search(
        r"GUARDED_PREFIX = (.*)", text("entrypoints/serve/middleware/authenticate.py")
    )
    for route in (client.GENERATE, client.LOAD, client.UNLOAD, client.MODELS):
        assert f'"{route}"' in routes and route.startswith(ast.literal_eval(guard[1]))


def test_every_field_that_is_sent_is_one_that_vllm_reads(stand_in, defender):
    defender.read(["加我"])
    defender.sample(["加我"], 2, seed=0)
    defender.adapter.close()
    known = {
        client.GENERATE: fields(f"{TOKENS}/protocol.py", "GenerateRequest"),
        client.LOAD: fields("entrypoints/serve/lora/protocol.py", "LoadLoRAAdapterRequest"),
        client.UNLOAD: fields("entrypoints/serve/lora/protocol.py", "UnloadLoRAAdapterRequest"),
        client.MODELS: set(),
    }
    assert {path for path, _ in stand_in.requests} == set(known)
    assert [
        set(body) - known[path] for path, body in stand_in.requests if set(body) - known[path]
    ] == []
    sampling = {key for body in stand_in.generated for key in body["sampling_params"]}
    assert sampling <= fields("sampling_params.py", "SamplingParams")
    for key in stand_in.generated[0]["content_parts"][0]:
        assert f'part.get("{key}"' in text(f"{TOKENS}/serving.py")
    limit = f"MAX_NUM_LOGIT_BIAS_TOKENS = {_MAX_BIASED_TOKENS}\n"
    assert limit in text("v1/worker/gpu/sample/logit_bias.py")


@pytest.mark.parametrize(
    ("ours", "path", "theirs"),
    [
        ("_Generated", TOKENS, "GenerateResponseBase GenerateTokensResponse"),
        ("_Choice", TOKENS, "GenerateChoiceBase GenerateTokensChoice"),
        ("_Logprobs", TOKENS, "GenerateLogProbs"),
        ("_Logprob", TOKENS, "GenerateLogProb"),
        ("ModelCard", "entrypoints/serve/engine", "ModelCard"),
    ],
)
def test_every_field_that_is_read_is_one_that_vllm_writes(ours, path, theirs):
    read = {field.name for field in dataclasses.fields(getattr(client, ours))}
    assert read <= fields(f"{path}/protocol.py", *theirs.split())


def test_every_flag_and_variable_of_the_compose_file_exists():
    service = yaml.safe_load(COMPOSE.read_text())["services"]["vllm"]
    frontend = set(re.findall(r"^    (\w+): ", text("entrypoints/common/cli_args.py"), re.M))
    for flag in (word.partition("=")[0] for word in service["command"] if word.startswith("--")):
        assert f'"{flag}"' in text("engine/arg_utils.py") or flag[2:].replace("-", "_") in frontend
    for name in (name for name in service["environment"] if name.startswith("VLLM_")):
        assert f'"{name}"' in text("envs.py")


@pytest.mark.parametrize(
    ("checkpoint", "classes", "layers"),
    [
        (
            "qwen3_5",
            {"qwen3_vl": "Qwen3VL", "qwen3_5": "Qwen3_5"},
            "models/qwen3_next.py models/qwen3_moe.py layers/mamba/gdn/*.py",
        ),
        ("glm4v", {"glm4_1v": "Glm4v"}, "models/glm4.py models/llama.py"),
    ],
    indirect=["checkpoint"],
)
def test_every_adapter_key_names_a_module_that_vllm_adapts(stand_in, version, classes, layers):
    prefixes, packed = {}, {}
    for file, family in classes.items():
        where = f"model_executor/models/{file}.py", f"{family}ForConditionalGeneration"
        prefixes |= mapping(*where, "hf_to_vllm_mapper")
        packed |= mapping(*where, "packed_modules_mapping")
    files = [f for name in layers.split() for f in (SOURCE / "vllm/model_executor").glob(name)]
    modules = set(re.findall(r"self\.(\w+) = ", "".join(file.read_text() for file in files)))
    fused_into = {part: whole for whole, parts in packed.items() for part in parts}
    adapted = set()
    for key in load_file(version.folder / "adapter_model.safetensors"):
        name = re.fullmatch(r"base_model\.model\.(.+)\.lora_[AB]\.weight", key)[1]
        old = next(prefix for prefix in prefixes if name.startswith(prefix))
        assert name.replace(old, prefixes[old]).startswith("language_model.model.layers.")
        leaf = name.rpartition(".")[2]
        assert fused_into.get(leaf, leaf) in modules
        adapted.add(leaf)
    assert all(adapted >= set(parts) or adapted.isdisjoint(parts) for parts in packed.values())
    assert '"base_model.model."' in text("lora/utils.py")
