import os
import re
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest
import sqlalchemy as sa
import torch
from safetensors.torch import load_file

from common.config import Config
from common.decision.calibration import CALIBRATION_FILE
from common.domain.lineage import Phase, Version
from common.domain.response import Group
from common.jobs.broker import Broker
from common.models.loading import load_model
from common.store import tables
from common.store.database import all_as
from common.store.doubts import check_is_due
from common.store.experience import add_experience, count_experience
from common.store.heads import reset_head
from common.store.model_files import OPTIMISER_FILE, ModelFiles, StoreAway
from common.store.runs import newest_run, pause_play, update_run
from pasp.upkeep.copies import Request
from pasp.upkeep.erasing import erase
from services.learner import service
from services.learner.leading import Lease
from services.learner.training import Training
from tests.tiny_training import LESSONS, POLICY, flat, gap, groups_for

RECIPE = {"groups_per_step": 3, "steps_per_version": 2, "sft_batch": 3, "sft_epochs": 1}
RECIPE |= {"min_epoch_rows": 6, "max_epoch_rows": 6, "learning_rate": 1e-3}


class Stage:
    """A database with a run in play, and learners for it."""

    def __init__(self, config, engine, broker, background):
        self.config, self.engine = config, engine
        self._parts = broker, background
        lineage = {"defender": "tiny", "labels": POLICY.labels}
        run = {"phase": Phase.PLAY, "minutes": 1, "endless": True, "inputs": "", "settings": {}}
        rows = [
            {"text": x.text, "label": x.label, "intent": x.intent, "role": role, "context": ""}
            | {"digest": f"{role}{x.source_id}".encode(), "dataset": "", "origin": "train"}
            for x in LESSONS
            for role in ("train", "calibration")
        ]
        with engine.begin() as db:
            db.execute(sa.insert(tables.examples), rows)
            db.execute(
                sa.insert(tables.lineages), lineage | {"policy": msgspec.to_builtins(POLICY)}
            )
            db.execute(sa.insert(tables.runs), run | {"lineage_id": 1})

    def learner(self, takes_over=True):
        if takes_over:
            self.execute(sa.delete(tables.leaders))
        lease, (broker, background) = Lease(self.engine, 600), self._parts
        lease.claim()
        return service.Learner(self.config, self.engine, broker, lease, background)

    def work(self, learner):
        """Until nothing is left to train on or to publish."""
        while learner.tick() or (learner._stretch and learner._stretch.publishing):
            pass

    def execute(self, statement):
        with self.engine.begin() as db:
            return db.execute(statement)

    def groups(self, count):
        with ModelFiles(self.config).local_copy(self.versions[0]) as folder:
            return (groups_for(load_model(folder)) * count)[:count]

    def add(self, groups):
        with self.engine.begin() as db:
            add_experience(db, 1, groups)

    def rewind(self, generation):
        self.execute(sa.delete(tables.versions).where(tables.versions.c.generation >= generation))

    def file(self, version, name):
        return Path(self.config.models_url, version.folder, name)

    def weights(self, version):
        return flat(load_file(self.file(version, "adapter_model.safetensors")).values())

    def moments(self, version):
        state = torch.load(self.file(version, OPTIMISER_FILE))["state"]
        return flat(each["exp_avg"] for each in state.values())

    def calibration(self, version):
        numbers = re.findall(r"-?\d[\d.e-]*", self.file(version, CALIBRATION_FILE).read_text())
        return [float(number) for number in numbers]

    @property
    def versions(self):
        with self.engine.connect() as db:
            return all_as(Version, db, sa.select(tables.versions).order_by("generation"))

    @property
    def waiting(self):
        with self.engine.connect() as db:
            return count_experience(db, 1)


@pytest.fixture
def stage(engine, broker_url, tiny_settings, home, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    defender = {"kind": "vision", "vision": tiny_settings().model_dump()}
    config = Config(defender=defender, learner={"recipe": RECIPE}, models_url=str(home / "models"))
    with ThreadPoolExecutor(service.BACKGROUND_THREADS) as background:
        yield Stage(config, engine, Broker(broker_url), background)


@pytest.fixture(params=["in turn", "overlapping"])
def started(request, stage, monkeypatch):
    """The stage after SFT, with learners that publish as on a CPU or as on a GPU."""
    if request.param == "overlapping":
        monkeypatch.setattr(service, "OVERLAPPING_DEVICES", ("cpu",))
    assert stage.learner().tick()
    return stage


def test_each_group_goes_into_exactly_one_version(started):
    started.add(started.groups(14))
    learner = started.learner()
    started.work(learner)
    assert ([v.groups for v in started.versions], started.waiting) == ([0, 6, 6], 2)
    with started.engine.begin() as db:
        update_run(db, 1, phase=Phase.DRAIN)
    started.work(learner)
    assert ([v.groups for v in started.versions], started.waiting) == ([0, 6, 6, 2], 0)
    assert [v.metrics["steps"] for v in started.versions[1:]] == [2, 4, 5]


def test_a_crash_replays_exactly_from_the_last_committed_version(started, monkeypatch):
    groups = started.groups(18)
    started.add(groups)
    started.work(started.learner())
    expected = started.versions
    started.rewind(1)

    def write_once(files, source, write=ModelFiles.write):
        if len(started.versions) > 1:
            raise OSError("the disk is gone")
        return write(files, source)

    started.add(groups)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk is gone"):
        patch.setattr(ModelFiles, "write", write_once)
        started.work(started.learner())
    assert (len(started.versions), started.waiting) == (2, 12)
    started.work(started.learner())
    assert len(started.versions) == 4
    for found, version in zip(started.versions[1:], expected[1:], strict=True):
        assert started.weights(found).equal(started.weights(version))
        assert started.moments(found).equal(started.moments(version))


def test_training_goes_on_while_a_snapshot_is_published(stage, monkeypatch):
    stage.learner().tick()
    groups = stage.groups(9)
    stage.add(groups[:6])
    stage.work(stage.learner())
    expected = stage.versions[1]
    stage.rewind(1)

    go, publish = threading.Event(), service.Draft.publish
    monkeypatch.setattr(service.Draft, "publish", lambda *args: go.wait(60) and publish(*args))
    monkeypatch.setattr(service, "OVERLAPPING_DEVICES", ("cpu",))
    stage.add(groups)
    learner = stage.learner()
    assert [learner.tick() for _ in range(4)] == [True, True, True, False]
    assert len(stage.versions) == 1
    go.set()
    stage.work(learner)
    assert stage.weights(stage.versions[1]).equal(stage.weights(expected))
    assert stage.moments(stage.versions[1]).equal(stage.moments(expected))
    assert stage.waiting == 3


def test_a_standby_does_nothing_and_a_replaced_leader_publishes_nothing(started, home):
    started.add(started.groups(6))
    old = started.learner()
    assert not started.learner(takes_over=False).tick()
    assert old.tick()
    new = started.learner()
    old.tick()
    if old._stretch:
        old._stretch.publishing.result()
    assert (len(started.versions), started.waiting) == (1, 6)
    started.work(new)
    assert ([v.groups for v in started.versions], started.waiting) == ([0, 6], 0)
    assert {p.name for p in (home / "models").iterdir()} == {v.folder for v in started.versions}


def test_of_two_drafts_with_one_parent_only_one_is_published(stage):
    learner = stage.learner()
    learner.tick()
    with stage.engine.connect() as db:
        lineage = learner._lineage(newest_run(db))
    drafts = [learner._draft(lineage, service.Progress(stage.versions[0], {})) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        arguments = stage.engine, stage.config, learner._lease
        published = list(pool.map(lambda draft: draft.publish(*arguments), drafts))
    assert [version for version in published if version] == stage.versions[1:]
    assert published.count(None) == 1


def test_stale_groups_are_sampled_again_and_not_trained_on(started):
    groups = started.groups(8)
    started.add([replace(group, generation=-3) for group in groups[:2]] + groups[2:])
    started.work(started.learner())
    assert (started.versions[1].groups, started.versions[1].metrics["stale_groups"]) == (6, 2)
    assert len(started.execute(sa.select(tables.jobs.c.id)).all()) == 1
    assert started.waiting == 0


def test_a_step_that_is_not_finite_is_counted_and_leaves_no_trace(stage):
    stage.learner().tick()
    stage.add(stage.groups(6))
    learner = stage.learner()
    learner.tick()
    model = learner._replica.training.model
    after_one_step, logprobs = flat(model.parameters()), model.logprobs
    model.logprobs = lambda *args: logprobs(*args) * torch.nan
    stage.work(learner)
    version = stage.versions[1]
    assert (version.groups, version.metrics["skipped_steps"], stage.waiting) == (3, 1, 0)
    assert stage.weights(version).sort().values.equal(after_one_step.sort().values)


def test_weights_that_are_not_numbers_fail_the_run_and_are_not_published(stage):
    stage.learner().tick()
    stage.add(stage.groups(6))
    learner = stage.learner()
    learner.tick()
    next(iter(learner._replica.training.model.parameters())).data.fill_(torch.nan)
    stage.work(learner)
    with stage.engine.connect() as db:
        run = newest_run(db)
    assert run.phase is Phase.FAILED and "not published" in run.note
    assert (len(stage.versions), stage.waiting) == (1, 6)


def test_two_processes_under_torchrun_give_the_updates_of_one(
    stage, database_url, broker_url, tmp_path
):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "PASP_DATABASE_URL": database_url,
        "PASP_BROKER_URL": broker_url,
        "PASP_MODELS_URL": stage.config.models_url,
        "PASP_DEFENDER": stage.config.defender.model_dump_json(include={"kind", "vision"}),
        "PASP_LEARNER": stage.config.learner.model_dump_json(),
        "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1],  # loopback
        "CUDA_VISIBLE_DEVICES": "",
    }
    torchrun = (
        f"torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    command = [sys.executable, "-m", *torchrun.split(), "-m", "pasp", "worker", "learner"]
    log = tmp_path / "log"

    def wait_for(count):
        deadline = time.monotonic() + 300
        while len(stage.versions) < count:
            assert team.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)

    with (
        log.open("w") as file,
        subprocess.Popen(command, env=os.environ | settings, stderr=file) as team,
    ):
        try:
            wait_for(1)
            # Two groups against one, and at last one against none.
            stage.add(groups := stage.groups(7))
            wait_for(2)
            with stage.engine.begin() as db:
                update_run(db, 1, phase=Phase.DRAIN)
            wait_for(3)
        finally:
            team.terminate()
    together = stage.versions

    stage.rewind(1)
    stage.add(groups)
    stage.work(stage.learner())
    for found, expected in zip(together[1:], stage.versions[1:], strict=True):
        assert gap(stage.moments(found), stage.moments(expected)) < 1e-5
        assert gap(stage.weights(found), stage.weights(expected)) < 1e-5
        assert found.metrics == pytest.approx(expected.metrics, abs=1e-5)
    stage.rewind(0)
    stage.learner().tick()
    assert gap(stage.weights(together[0]), stage.weights(stage.versions[0])) < 1e-5
    fitted = [stage.calibration(version) for version in (together[0], stage.versions[0])]
    assert fitted[0] == pytest.approx(fitted[1], abs=1e-2)


@pytest.mark.parametrize("method", ["offline", "picl"])
def test_a_supervised_lineage_trains_on_bare_lessons_of_any_age(stage, method):
    stage.execute(sa.update(tables.lineages).values(method=method))
    stage.learner().tick()
    stage.add([Group(replace(x, original="原文"), (), -9) for x in (LESSONS * 2)[:6]])
    stage.work(stage.learner())
    sft, version = stage.versions
    assert (version.groups, stage.waiting) == (6, 0) and "kl" not in version.metrics
    assert ("consistency" in version.metrics) == (method == "picl")
    assert not stage.weights(version).equal(stage.weights(sft))


def test_the_base_method_publishes_the_model_untrained(stage):
    stage.execute(sa.update(tables.lineages).values(method="base"))
    stage.execute(sa.update(tables.examples).values(intent=None))
    stage.learner().tick()
    (version,) = stage.versions
    weights = load_file(stage.file(version, "adapter_model.safetensors"))
    assert flat(weight for name, weight in weights.items() if "lora_B" in name).abs().max() == 0
    with stage.engine.connect() as db:
        assert not check_is_due(db)


def damage(stage, version, name):
    stage.file(version, name).write_bytes(b"torn")


def test_a_version_outlasts_a_full_store_without_being_trained_again(started, monkeypatch):
    def full(*_):
        raise StoreAway("No space left on device")

    started.add(started.groups(6))
    learner = started.learner()
    with monkeypatch.context() as patch:
        patch.setattr(ModelFiles, "write", full)
        for _ in range(2):
            with pytest.raises(StoreAway):
                started.work(learner)
    with started.engine.connect() as db:
        assert (newest_run(db).phase, newest_run(db).note) == (
            Phase.PLAY,
            "No space left on device",
        )
    monkeypatch.setattr(Training, "step", None)
    started.work(learner)
    assert ([v.groups for v in started.versions], started.waiting) == ([0, 6], 0)


def test_a_rollback_drops_what_the_learner_has_in_hand(started):
    groups = started.groups(6)
    started.add(groups + groups[:3])
    learner = started.learner()
    started.work(learner)
    sft, first = started.versions
    with started.engine.begin() as db:
        lineage = learner._lineage(newest_run(db))
        late = learner._draft(lineage, service.Progress(first, {}))
        reset_head(db, sft)
    assert late.publish(started.engine, started.config, learner._lease) is None
    started.add([replace(group, generation=2) for group in groups])
    started.work(learner)
    assert [v.groups for v in started.versions] == [0, 6, 0, 6]
    assert started.weights(started.versions[3]).equal(started.weights(first))


def test_groups_that_were_erased_in_mid_version_leave_no_trace(started):
    groups = started.groups(6)
    started.add(groups)
    started.work(started.learner())
    expected = started.weights(started.versions[1])
    started.rewind(1)
    started.add(groups[:3])
    learner = started.learner()
    started.work(learner)
    erase(started.engine, Request([LESSONS[0].text]), "me")
    started.add(groups)
    started.work(learner)
    started.work(learner)
    assert ([v.groups for v in started.versions], started.waiting) == ([0, 6], 0)
    assert started.weights(started.versions[1]).equal(expected)


def test_sft_begins_again_if_one_of_its_texts_is_erased_meanwhile(stage, monkeypatch):
    learner, taught = stage.learner(), []

    def start(lineage, lessons, real=learner._replica.start):
        taught.append({lesson.text for lesson in lessons})
        erase(stage.engine, Request([LESSONS[0].text]), "me")
        return real(lineage, lessons)

    monkeypatch.setattr(learner._replica, "start", start)
    learner.tick()
    assert not stage.versions and not ModelFiles(stage.config).folder_ages()
    learner.tick()
    assert len(stage.versions) == 1 and taught[0] - taught[1] == {LESSONS[0].text}


def test_damaged_files_cost_no_more_than_they_must(stage):
    def resumed():
        learner = stage.learner()
        learner.tick()
        return flat(learner._replica.training.model.parameters()).sort().values

    stage.learner().tick()
    stage.add(stage.groups(18))
    stage.work(stage.learner())
    sft, first, second, _ = stage.versions
    with stage.engine.begin() as db:
        reset_head(db, second)
    weights = "adapter_model.safetensors"
    expected = [stage.weights(version).sort().values for version in (second, first)]
    damage(stage, second, OPTIMISER_FILE)
    damage(stage, sft, weights)
    assert resumed().equal(expected[0])
    damage(stage, second, weights)
    assert resumed().equal(expected[1])  # and not the newer version that was abandoned
    waiting = {"task": "defender.rollout", "payload": b"", "error": second.folder}
    stage.execute(sa.insert(tables.jobs).values(waiting))
    stage.work(stage.learner())
    assert stage.weights(stage.versions[-1]).equal(stage.weights(first))


def test_a_paused_learner_trains_nothing(stage):
    with stage.engine.begin() as db:
        pause_play(db, "ann")
    assert not stage.learner().tick() and not stage.versions
