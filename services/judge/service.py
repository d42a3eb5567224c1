"""The judge's process."""

from functools import partial

from sqlalchemy import Engine

from common.config import Config
from common.domain.policy import Policy
from common.jobs.broker import Broker
from common.jobs.worker import Worker
from common.models.lessons import teachable
from common.store.policies import current_policy
from services.judge.protocol import Judge
from services.judge.rules import RuleJudge
from services.judge.work import JudgeWork


def configured_judge(config: Config, engine: Engine) -> Judge:
    if config.judge.endpoint is None:
        return RuleJudge()
    from common.chat.asking import Chat
    from services.judge.llm.judge import ModelJudge

    def policy() -> Policy:
        with engine.connect() as db:
            found = current_policy(db)
        assert found is not None, "jobs come from a run, which needs a policy"
        return found

    chat = Chat(engine, "judge", config.judge)
    return ModelJudge(chat, policy, blind=config.judge.blind_readability)


def serve(config: Config, engine: Engine, broker: Broker) -> None:
    work = JudgeWork(configured_judge(config, engine), partial(teachable, config.defender))
    Worker(work.handlers, engine, broker, config.jobs).serve("judge", config.judge.jobs_at_once)
