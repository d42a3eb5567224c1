"""Real Postgres and Redis for the whole session, and a clean slate for each test."""

import itertools
import os
import signal
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

import msgspec
import pytest
import redis
import sqlalchemy as sa

from common.store.database import migrate, open_database
from pasp.local import connected

# The tests' models are tiny, and threads that wait for a busy core slow them tenfold.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Under nohup or in the background, children would inherit deafness to the signals that tests send.
for _number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(_number) == signal.SIG_IGN:
        signal.signal(_number, lambda *_: None)

_database_numbers = itertools.count()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share costly fixtures, so they stay in one process."""
    for item in items:
        if "browser" not in item.path.parts and not item.get_closest_marker("xdist_group"):
            folder = item.path.parent.name
            # Those of the compact model all share one training.
            group = folder if folder == "compact" else f"{folder}.{item.path.stem}"
            item.add_marker(pytest.mark.xdist_group(group))


def _isolate(patch, home):
    for name in list(os.environ):
        if name.startswith("PASP_") and name != "PASP_CACHE":
            patch.delenv(name)
    patch.setenv("PASP_HOME", str(home))


def _url_of(server, database):
    url = server.url.set(drivername="postgresql", database=database)
    return url.render_as_string(hide_password=False)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """This test's own PASP_HOME."""
    folder = tmp_path_factory.mktemp("home")
    _isolate(monkeypatch, folder)
    return folder


@pytest.fixture(scope="session")
def _servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    with ExitStack() as stack:
        # PASP_HOME names the servers' folder only while they start and stop.
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        with pytest.MonkeyPatch.context() as starting:
            _isolate(starting, folder)
            config, engine = stack.enter_context(connected())
        yield config, engine.execution_options(isolation_level="AUTOCOMMIT")
        _isolate(patch, folder)


@pytest.fixture(scope="session")
def _template(_servers):
    _, server = _servers
    with server.connect() as db:
        db.execute(sa.text("CREATE DATABASE migrated"))
        # No test cuts the power, and waiting for the disk would slow every one of them.
        db.execute(sa.text("ALTER SYSTEM SET fsync = off"))
        db.execute(sa.text("SELECT pg_reload_conf()"))
    engine = open_database(_url_of(server, "migrated"))
    with engine.begin() as db:
        migrate(db)
    engine.dispose()
    return "migrated"


@pytest.fixture
def database_url(_servers, _template):
    """An empty, migrated database."""
    _, server = _servers
    name = f"test_{next(_database_numbers)}"
    with server.connect() as db:
        db.execute(sa.text(f"CREATE DATABASE {name} TEMPLATE {_template}"))
    yield _url_of(server, name)
    with server.connect() as db:
        db.execute(sa.text(f"DROP DATABASE {name} WITH (FORCE)"))


@pytest.fixture
def engine(database_url):
    engine = open_database(database_url)
    yield engine
    engine.dispose()


@pytest.fixture
def broker_url(_servers):
    """An empty Redis."""
    config, _ = _servers
    url = config.broker_url.get_secret_value()
    with redis.Redis.from_url(url) as client:
        client.flushall()
    return url


@pytest.fixture
def deployment(engine, broker_url):
    from tests.deployment import Deployment

    return Deployment(engine, broker_url)


@pytest.fixture
def configured(database_url, broker_url, monkeypatch):
    """Points commands, and the processes that they start, at this test's database and Redis."""
    monkeypatch.setenv("PASP_DATABASE_URL", database_url)
    monkeypatch.setenv("PASP_BROKER_URL", broker_url)


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """The folder of a compact defender, briefly trained on the starter corpus and calibrated."""
    from common.decision.calibration import CALIBRATION_FILE
    from common.domain.example import Source
    from common.domain.response import Lesson
    from common.models.compact.model import CompactDefender
    from common.readers.policy_file import default_policy
    from pasp.starter import starter_examples
    from services.judge.rules.judge import RuleJudge
    from services.learner.calibrating import calibrate
    from services.learner.sft import fine_tune

    rows = [Source(at, row.text, row.label) for at, row in enumerate(starter_examples())]
    held_out, training = rows[::5], [row for row in rows if row.id % 5]
    intents = RuleJudge().reference_intents(training)
    lessons = [Lesson(r.id, r.text, r.label, i) for r, i in zip(training, intents, strict=True)]
    model = CompactDefender.create(default_policy().labels, lessons, seed=0)
    fine_tune(model, replace(model.recipe, sft_epochs=3), lessons, 0, lambda _: None)
    calibration = calibrate(model, held_out, Counter(row.label for row in rows))
    folder = tmp_path_factory.mktemp("small-model")
    model.save(folder)
    (folder / CALIBRATION_FILE).write_bytes(msgspec.json.encode(calibration))
    return folder


@pytest.fixture(scope="session")
def insult(small_model):
    """The starter corpus's insult of which `small_model` is surest."""
    from common.models.loading import load_model
    from pasp.starter import starter_examples

    model = load_model(small_model)
    texts = [row.text for row in starter_examples() if row.label == "abuse"]
    logits = model.read(texts).logits
    return texts[(logits[:, model.labels.index("abuse")] - logits[:, 0]).argmax()]


@pytest.fixture
def champion(engine, configured, small_model):
    """The version that `small_model` is, as the champion of this test's database."""
    from benchmarks.moderating.swaps import promote
    from common.config import load_config
    from common.readers.policy_file import default_policy

    return promote(engine, load_config(), small_model, default_policy())
