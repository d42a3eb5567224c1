"""What `pasp doctor` checks. One check's fault never stops the others."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

import sqlalchemy as sa
from redis import Redis, RedisError
from sqlalchemy.exc import DBAPIError

from common.chat.checks import check_endpoints
from common.config import Config, load_config
from common.decision.passages import checked_read
from common.domain.lineage import Version
from common.errors import PaspError, describe
from common.models.loading import is_vision
from common.store.database import known_revisions, open_database, schema_revision
from common.store.model_files import ModelFiles
from common.store.versions import champion
from common.views.glyphs import drawn_as, glyph
from pasp.local.connection import embedded_urls
from pasp.local.servers import SERVERS
from services.defender.backends import open_defender

Finding = tuple[str, bool, str]

BROKER_SECONDS = 5
# Beyond this a CPU takes minutes for one training step.
MAX_CPU_WEIGHTS = 10**9


def run_checks() -> Iterator[Finding]:
    try:
        config = load_config()
    except PaspError as error:
        yield "settings", False, str(error)
        return
    with ExitStack() as stack:
        doctor = _Doctor(config, stack)
        yield _checked("database", doctor.database)
        yield _checked("broker", doctor.broker)
        yield _checked("model store", doctor.model_store)
        yield _checked("fonts", _fonts)
        yield _checked("gpu", partial(_gpu, config))
        try:
            yield from check_endpoints(config)
        except Exception as error:
            yield "endpoints", False, _explained(error)
        for number, url in enumerate(config.defender.vllm.urls):
            yield _checked(f"vllm {url.host}:{url.port}", partial(doctor.replica, number))
        yield _checked("model", doctor.model)


def _checked(name: str, check: Callable[[], str]) -> Finding:
    try:
        return name, True, check()
    except Exception as error:
        return name, False, _explained(error)


def _explained(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"{error.name} is missing. Install pasp with its generative extra, or gpu for a GPU."
    if isinstance(error, OSError) and not isinstance(error, PaspError):
        return f"{error}. Check the path, its permissions and the disk."
    return describe(error)


class _Doctor:
    def __init__(self, config: Config, stack: ExitStack) -> None:
        self._config, self._stack = config, stack
        self._reached_database = False
        self._champion: Version | None = None

    def database(self) -> str:
        engine = open_database(self._url("database_url"))
        self._stack.callback(engine.dispose)
        try:
            with engine.connect() as db:
                release = db.scalar(sa.text("SHOW server_version"))
                schema = _current_schema(db)
                self._champion = champion(db) if schema else None
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise PaspError(f"{cause}. Start Postgres, or correct PASP_DATABASE_URL.") from error
        self._reached_database = True
        state = f"its schema is current ({schema})" if schema else "the first command sets it up"
        return f"Postgres {release} answers, and {state}."

    def broker(self) -> str:
        timeouts = {"socket_timeout": BROKER_SECONDS, "socket_connect_timeout": BROKER_SECONDS}
        try:
            with Redis.from_url(self._url("broker_url"), **timeouts) as redis:
                redis.ping()
        except (RedisError, ValueError) as error:
            cause = str(error).rstrip(".") if isinstance(error, RedisError) else "A malformed URL"
            raise PaspError(f"{cause}. Start Redis, or correct PASP_BROKER_URL.") from error
        return "Redis answers."

    def model_store(self) -> str:
        ModelFiles(self._config).check()
        return "A file can be written to it and deleted."

    def replica(self, number: int) -> str:
        from services.defender.vllm.fleet import fleet_of
        from services.defender.vllm.trial import try_adapter

        defender = self._config.defender
        if defender.kind != "vision":
            raise PaspError(
                'Only a vision-language defender uses it. Set defender.kind = "vision".'
            )
        server = fleet_of(defender.vllm).servers[number]
        try_adapter(defender, server)
        return f"It loads an adapter of rank {defender.vision.lora_rank} and answers with it."

    def model(self) -> str:
        if not self._reached_database:
            raise PaspError("It cannot be checked without the database. Mend that first.")
        if self._champion is None:
            return "None is trained yet. `pasp run` trains one."
        with ModelFiles(self._config).local_copy(self._champion) as folder:
            checked_read(open_defender(self._config, folder), ["你好"])
            probed = self._config.defender.vllm.urls and is_vision(folder)
        return f"{self._champion.name} loads{', passes the probe' if probed else ''} and answers."

    def _url(self, setting: str) -> str:
        """The configured server's, or else the embedded one's, which is started for the check."""
        url = getattr(self._config, setting)
        if not url:
            own = [server for server in SERVERS if server.setting == setting]
            url = self._stack.enter_context(embedded_urls(own))[setting]
        return url.get_secret_value()


def _current_schema(db: sa.Connection) -> str | None:
    """None if there is none yet. An older one is left as it is: migrating cannot be undone."""
    found, newest = schema_revision(db), known_revisions()[-1]
    if found not in (None, newest):
        raise PaspError(
            f"Its schema is {found}, older than this pasp's {newest}. Stop the older pasp's "
            "workers and back up, then migrate it with `pasp setup`."
        )
    return found


def _fonts() -> str:
    for char in "赌😀":
        if drawn_as(char) is None or glyph(char).convert("L").getextrema()[0] == 255:
            raise PaspError(
                f"They do not draw {char}. Delete fonts/ in PASP_CACHE; run `pasp fetch`."
            )
    return "They draw Chinese and emoji."


def _gpu(config: Config) -> str:
    if config.defender.kind != "vision":
        return "The compact defender needs none."
    import torch

    from common.models.vision.hardware import choose_device
    from common.models.vision.sizing import size_of

    settings = config.defender.vision
    device = choose_device(settings)
    sizing = size_of(settings, int(config.learner.recipe.get("tokens_per_pass", 0)))
    if device.type == "cpu":
        if sizing.weights > MAX_CPU_WEIGHTS and settings.device != "cpu":
            raise PaspError(
                f"Torch finds none, and training {settings.model} needs about "
                f"{sizing.learner_bytes / 1e9:.0f} GB of one. Install the driver and a CUDA build "
                "of torch, run this where the learner runs, or choose a smaller model."
            )
        return f"None is used; {settings.model} runs on the CPU."
    # Without vLLM, the defender holds a second copy of the model.
    needed = sizing.learner_bytes + (0 if config.defender.vllm.urls else sizing.weight_bytes)
    free, total = torch.cuda.mem_get_info(device)
    memory = (
        f"{device} has {total / 1e9:.0f} GB, {free / 1e9:.0f} of them free, "
        f"and about {needed / 1e9:.0f} are needed."
    )
    if total < needed:
        raise PaspError(
            f"{memory} Lower tokens_per_pass in learner.recipe, serve through vLLM on another "
            "GPU, or choose a smaller model."
        )
    return memory
