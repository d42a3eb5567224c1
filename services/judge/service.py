"""The judge's process."""

from sqlalchemy import Engine

from common.config import Config
from common.jobs.broker import Broker
from common.jobs.worker import Worker
from services.judge.rules import RuleJudge
from services.judge.work import JudgeWork


def serve(config: Config, engine: Engine, broker: Broker) -> None:
    Worker(JudgeWork(RuleJudge()).handlers, engine, broker, config.jobs).serve("judge")
