"""Checks docker-compose.yml without an engine, by running its commands as local processes."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest
import sqlalchemy as sa
import yaml

from common.assets import conda_prefix
from common.config import load_config
from common.domain.services import SERVICES
from common.models.vision.settings import VisionSettings
from common.store.replicas import present_replicas
from common.store.tables import versions
from pasp.local import connected
from pasp.local.processes import wait_until
from pasp.local.servers import POSTGRES_SETTINGS, programs_dir
from services.defender.version_cache import LIVE_VERSIONS
from services.defender.vllm.server import VLLM_VERSION
from tests.watching import get, samples

ROOT = Path(__file__).parents[1]
WORKERS = (*SERVICES, "console")
LONG_RUNNING = ("postgres", "redis", "api", *WORKERS)
WATCHERS = ("prometheus", "grafana")
# The folders that the Dockerfile makes for the image's user.
WRITABLE = re.search(r"install -d .* -m 755 (.+)", (ROOT / "Dockerfile").read_text())[1].split()


def resolved_services(folder, profiles=("*",), **variables):
    """The services as docker-compose reads them, away from the developer's own env files."""
    program = conda_prefix("compose", ("docker-compose",)) / "bin" / "docker-compose"
    shutil.copy(ROOT / "docker-compose.yml", folder)
    command = [program, *(f"--profile={name}" for name in profiles), "config", "--format", "json"]
    printed = subprocess.check_output(command, cwd=folder, env={"HOME": folder, **variables})
    return json.loads(printed.replace(b"$$", b"$"))["services"]


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    return resolved_services(tmp_path_factory.mktemp("compose"))


def test_only_what_people_and_clients_use_is_published_and_only_on_loopback(services):
    published = [(n, p["host_ip"]) for n, s in services.items() for p in s.get("ports", [])]
    assert set(published) == {(n, "127.0.0.1") for n in ("api", "api-gpu", "console", *WATCHERS)}


def test_a_variable_publishes_the_api_elsewhere(tmp_path):
    api = resolved_services(tmp_path, PASP_API_BIND="192.0.2.7", PASP_API_PORT="9000")["api"]
    assert [(p["host_ip"], p["published"]) for p in api["ports"]] == [("192.0.2.7", "9000")]


def test_no_service_runs_as_root_or_logs_without_bound(services):
    for service in services.values():
        assert service["user"].split(":")[0] not in ("root", "0")
        assert service["logging"]["options"]["max-size"]


@pytest.mark.parametrize("name", [*LONG_RUNNING, *WATCHERS])
def test_a_long_running_service_is_checked_and_restarted(services, name):
    assert services[name]["healthcheck"]["test"]
    assert services[name]["restart"] == "unless-stopped"
    assert services[name]["stop_grace_period"]


def test_the_watch_profile_adds_pinned_watchers_that_see_no_secret(tmp_path):
    chosen = resolved_services(tmp_path, ["cpu", "watch"])
    assert set(chosen) == {"secrets", "setup", *LONG_RUNNING, *WATCHERS}
    for name in WATCHERS:
        assert re.search(r":v?\d+\.\d+\.\d+$", chosen[name]["image"])
        for volume in chosen[name]["volumes"]:
            assert volume["source"] != "secrets"
            if volume["type"] == "bind":
                assert (ROOT / Path(volume["source"]).relative_to(tmp_path)).is_dir()


def test_prometheus_looks_up_every_service_at_the_port_of_its_metrics(services):
    jobs = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())["scrape_configs"]
    [each], [whole] = (job["dns_sd_configs"] for job in jobs)
    ours = (["pasp", "worker"], ["pasp", "serve"])
    watched = {name for name, s in services.items() if (s["command"] or [])[:2] in ours}
    assert set(each["names"]) == watched > set(whole["names"])
    ports = {int(services[name]["environment"]["PASP_WATCHING__PORT"]) for name in watched}
    assert ports == {each["port"]} == {whole["port"]}


def test_each_grafana_makes_a_password_of_its_own_and_keeps_it(services, tmp_path):
    def password(folder):
        folder.mkdir(exist_ok=True)
        *shell, script = services["grafana"]["entrypoint"]
        script = script.replace("/var/lib/grafana", str(folder))
        script = script.replace("/run.sh", "printenv GF_SECURITY_ADMIN_PASSWORD")
        return subprocess.check_output([*shell, script], text=True).strip()

    first = password(tmp_path / "a")
    assert len(first) >= 32
    assert first == password(tmp_path / "a") != password(tmp_path / "b")
    assert (tmp_path / "a" / "admin_password").stat().st_mode & 0o077 == 0


def test_the_api_waits_for_neither_postgres_nor_redis(services):
    assert list(services["api"]["depends_on"]) == ["secrets"]


def test_every_volume_of_the_pasp_image_is_a_folder_that_its_user_owns(services):
    ours = [service for service in services.values() if service["image"].startswith("pasp")]
    assert {volume["target"] for service in ours for volume in service["volumes"]} == {*WRITABLE}


def test_postgres_has_the_settings_of_the_embedded_server(services):
    flags = [f"--{name}={value}" for name, value in POSTGRES_SETTINGS.items()]
    assert services["postgres"]["command"] == ["postgres", *flags]


def test_without_a_profile_nothing_needs_a_gpu(tmp_path):
    assert set(resolved_services(tmp_path, ())) == {"secrets", "setup", *LONG_RUNNING}


def test_the_gpu_profile_runs_each_service_once_and_two_on_gpus_of_their_own(tmp_path):
    chosen = resolved_services(tmp_path, ["gpu"])
    commands = [service["command"] for service in chosen.values()]
    assert all(commands.count(["pasp", "worker", name]) == 1 for name in SERVICES)
    assert not {"learner", "api"} & set(chosen)
    reserved = {
        name: service["deploy"]["resources"]["reservations"]["devices"][0]["device_ids"]
        for name, service in chosen.items()
        if "deploy" in service
    }
    assert reserved == {"learner-gpu": ["0"], "vllm": ["1"]}


def test_vllm_is_pinned_private_and_started_as_the_client_needs(services):
    vllm = services["vllm"]
    assert vllm["image"] == f"vllm/vllm-openai:v{VLLM_VERSION}"
    assert list(vllm["networks"]) == ["inference"]
    assert yaml.safe_load((ROOT / "docker-compose.yml").read_text())["networks"] == {
        "inference": {"internal": True}
    }
    flags = dict(word.partition("=")[::2] for word in vllm["command"][1:])
    assert {"--enable-lora", "--enable-scale-out"} <= set(flags)
    assert "--api-server-count" not in flags and flags["--generation-config"] == "vllm"
    assert int(flags["--max-lora-rank"]) >= VisionSettings().lora_rank
    assert int(flags["--max-loras"]) > LIVE_VERSIONS
    assert vllm["environment"]["VLLM_ALLOW_RUNTIME_LORA_UPDATING"] == "True"


@pytest.mark.parametrize("name", ["learner-gpu", "defender-gpu", "coordinator-gpu", "api-gpu"])
def test_a_gpu_service_is_set_to_the_model_and_folder_that_vllm_has(services, name, monkeypatch):
    for variable, value in services[name]["environment"].items():
        if variable.startswith("PASP_DEFENDER"):
            monkeypatch.setenv(variable, value)
    defender, vllm = load_config().defender, services["vllm"]
    assert defender.name == f"vision:{vllm['command'][0]}"
    assert [url.host for url in defender.vllm.urls] == ["vllm"]
    assert str(defender.vllm.adapters_dir) in [volume["target"] for volume in vllm["volumes"]]


class Deployment(ExitStack):
    """Runs the services' own commands, with folders for volumes and free ports for fixed ones."""

    def __init__(self, services, folder):
        super().__init__()
        self.services, self.folder, self.processes = services, folder, {}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.ports = {"8000": str(probe.getsockname()[1]), "8080": "0", "9464": "0"}

    def volume(self, name):
        path = self.folder / "volumes" / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def localized(self, name, words):
        mounts = {path: self.volume(f"{name}-own{path}") for path in WRITABLE}
        mounts |= {v["target"]: self.volume(v["source"]) for v in self.services[name]["volumes"]}
        local = {**mounts, **self.ports, "0.0.0.0": "127.0.0.1"}
        pattern = "|".join(rf"(?<![\w/]){re.escape(text)}\b" for text in local)
        return [re.sub(pattern, lambda found: str(local[found[0]]), word) for word in words]

    def environment(self, name):
        own = self.services[name].get("environment", {})
        path = f"{Path(sys.executable).parent}:{programs_dir()}:{os.environ['PATH']}"
        localized = dict(zip(own, self.localized(name, own.values()), strict=True))
        return {**os.environ, "PATH": path, **localized}

    def start(self, name):
        command = self.localized(name, self.services[name]["command"])
        process = subprocess.Popen(command, env=self.environment(name), cwd=self.folder)
        self.callback(process.wait)
        self.callback(process.kill)
        self.processes[name] = process
        return process

    def is_healthy(self, name):
        kind, *command = self.localized(name, self.services[name]["healthcheck"]["test"])
        shell = ["/bin/sh", "-c"] if kind == "CMD-SHELL" else []
        options = {"env": self.environment(name), "capture_output": True}
        return subprocess.run([*shell, *command], **options).returncode == 0

    def wait_for(self, condition):
        def holds():
            ended = {name: p.returncode for name, p in self.processes.items() if p.poll()}
            assert not ended
            return condition() or time.sleep(0.5)

        assert wait_until(holds, 600)

    def moderate(self, text):
        key = (self.volume("secrets") / "pasp_api_key").read_text()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.ports['8000']}/v1/moderate",
            json.dumps({"items": [{"text": text}]}).encode(),
            {"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
        )
        with urllib.request.urlopen(request, timeout=60) as reply:
            return json.load(reply)["results"][0]


def start_servers(deployment, servers, home):
    """Local servers with the generated passwords, in place of the hosts postgres and redis."""
    secrets = deployment.volume("secrets")
    (home / "secrets").mkdir()
    for name in ("postgres_password", "redis_password"):
        shutil.copy(secrets / name, home / "secrets")
    config, engine = servers.enter_context(connected())
    for setting, host, port in ("database_url", "postgres", 5432), ("broker_url", "redis", 6379):
        local_port = sa.make_url(getattr(config, setting).get_secret_value()).port
        deployment.ports[str(port)] = str(local_port)
        file = secrets / f"pasp_{setting}"
        file.chmod(0o600)
        file.write_text(file.read_text().replace(f"@{host}:{port}/", f"@127.0.0.1:{local_port}/"))
    return engine


def newest_generation(engine):
    with engine.connect() as db:
        return db.scalar(sa.select(sa.func.coalesce(sa.func.max(versions.c.generation), -1)))


def ready_addresses(engine):
    with engine.connect() as db:
        return {r.service: r.address for r in present_replicas(db) if r.ready}


def test_the_services_play_and_answer_from_the_files_own_commands(services, tmp_path, home):
    with ExitStack() as servers, Deployment(services, tmp_path) as deployment:
        assert deployment.start("secrets").wait() == 0
        engine = start_servers(deployment, servers, home)
        assert [name for name in LONG_RUNNING if deployment.is_healthy(name)] == [
            "postgres",
            "redis",
        ]

        deployment.start("api")
        assert deployment.start("setup").wait() == 0
        for name in WORKERS:
            deployment.start(name)
        deployment.wait_for(lambda: newest_generation(engine) >= 1)
        deployment.wait_for(lambda: all(map(deployment.is_healthy, LONG_RUNNING)))
        verdict = deployment.moderate("今天天气不错，一起去公园散步吧")
        assert verdict["action"] == "pass"

        deployment.wait_for(lambda: set(ready_addresses(engine)) == {"api", *WORKERS})
        addresses = ready_addresses(engine)
        assert {get(address, "/livez")[0] for address in addresses.values()} == {200}
        assert ("done", "judge.align") in samples(get(addresses["judge"], "/metrics")[1])[
            "pasp_jobs_total"
        ]
        whole = samples(get(addresses["coordinator"], "/deployment")[1])
        assert whole["pasp_groups_trained_total"][()] > 0 < whole["pasp_head_reward"]["audit",]

        for name in ("api", *WORKERS):
            stopping = deployment.processes.pop(name)
            stopping.kill()
            stopping.wait()
        servers.close()
        assert not any(map(deployment.is_healthy, ("postgres", "redis", "api")))
        deployment.start("api")
        deployment.wait_for(lambda: deployment.is_healthy("api"))
        assert deployment.moderate("今天天气不错，一起去公园散步吧")["action"] == "pass"
