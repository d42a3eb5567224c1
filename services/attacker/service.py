"""The attacker's process."""

from sqlalchemy import Engine

from common.config import Config
from common.jobs.broker import Broker
from common.jobs.worker import Worker
from common.store.arms import ArmCounts, arm_counts
from services.attacker.rules import RuleRewriter
from services.attacker.search import Attacker


def serve(config: Config, engine: Engine, broker: Broker) -> None:
    def counts(scope: str) -> ArmCounts:
        with engine.connect() as db:
            return arm_counts(db, scope)

    attacker = Attacker(RuleRewriter(), counts, config.attacker)
    Worker(attacker.handlers, engine, broker, config.jobs).serve("attacker")
