"""`pasp worker`"""

import os
import sys
from enum import StrEnum
from importlib import import_module


class Service(StrEnum):
    ATTACKER = "attacker"
    JUDGE = "judge"
    DEFENDER = "defender"
    LEARNER = "learner"
    COORDINATOR = "coordinator"
    CONSOLE = "console"


def worker(service: Service) -> None:
    """Run one service until it is stopped; this is what each container runs."""
    # numpy's threads would spin beside torch's, and the sums here are tiny.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import signal
    import tempfile

    from common.collecting import collect_as_usual
    from common.config import load_config
    from common.jobs.broker import Broker
    from common.store.scratch import scratch_folder
    from common.watching.logs import log_as_service
    from common.watching.process import watched
    from pasp.local import connected

    log_as_service(service, load_config().watching)
    # Celery writes its farewell there, past the logs' format, and has no switch for it.
    sys.__stdout__ = None  # type: ignore[misc]
    # As a container's first process it would otherwise ignore the signal.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with scratch_folder() as scratch, connected() as (config, engine):
        tempfile.tempdir = str(scratch)  # if we are killed, the next worker removes it all
        assert config.broker_url is not None
        broker = Broker(config.broker_url.get_secret_value())

        def hears_broker() -> bool:
            # The console is how an operator looks at an outage.
            return service is Service.CONSOLE or broker.queue_length(service) is not None

        with watched(service.value, config, engine, hears_broker):
            module = import_module(f"services.{service}.service")
            collect_as_usual()
            module.serve(config, engine, broker)
