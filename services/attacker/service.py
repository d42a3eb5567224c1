"""The attacker's process."""

from sqlalchemy import Engine

from common.chat.settings import Purpose
from common.config import Config
from common.jobs.broker import Broker
from common.jobs.worker import Worker
from common.store.arms import ArmCounts, arm_counts
from services.attacker.mixing import MixedRewriter
from services.attacker.rewriter import Rewriter
from services.attacker.rules import RuleRewriter
from services.attacker.search import Attacker


def configured_rewriter(config: Config, engine: Engine, purpose: Purpose) -> Rewriter:
    settings = config.attacker
    if not settings.endpoints and not config.judge.endpoint:
        return RuleRewriter()
    from common.chat.asking import Chat
    from services.attacker.llm.rewriter import ModelRewriter

    models = [
        (ModelRewriter(Chat(engine, name, settings)), endpoint.weight)
        for name, endpoint in settings.endpoints_for(purpose).items()
    ]
    return MixedRewriter(RuleRewriter(), settings.rules_weight_for(purpose), models)


def serve(config: Config, engine: Engine, broker: Broker) -> None:
    def counts(scope: str) -> ArmCounts:
        with engine.connect() as db:
            return arm_counts(db, scope)

    training = configured_rewriter(config, engine, "training")
    evaluating = configured_rewriter(config, engine, "evaluation")
    attacker = Attacker(training, counts, config.attacker, evaluating)
    worker = Worker(attacker.handlers, engine, broker, config.jobs)
    worker.serve("attacker", config.attacker.jobs_at_once)
