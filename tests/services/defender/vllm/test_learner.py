from concurrent.futures import ThreadPoolExecutor

import pytest

from common.domain.lineage import Method, Version
from common.store.model_files import ModelFiles
from services.learner.replica import Replica
from services.learner.team import ALONE


@pytest.mark.parametrize("served", [True, False])
def test_the_learner_corrects_for_its_sampler_only_when_that_is_vllm(config_with, version, served):
    config = config_with() if served else config_with(urls=[])
    stored = Version(1, 1, 0, *ModelFiles(config).write(version.folder), 0, {}, False)
    with ThreadPoolExecutor(1) as background:
        replica = Replica(config, ALONE, background)
        replica.resume(stored, stored, Method.SELF_PLAY)
    assert replica.training._exact_sampler is not served
