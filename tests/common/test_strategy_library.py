from collections import Counter

from common.strategy_library import STRATEGIES
from common.views.characters import is_han


def test_the_library_has_the_22_strategies_of_the_method():
    families = Counter(id_.partition("-")[0] for id_ in STRATEGIES)
    assert families == {"FORM": 6, "NOISE": 3, "SEM": 3, "CTX": 5, "KNOW": 2, "LOGIC": 3}
    assert "FORM-003" not in STRATEGIES


def test_each_strategy_is_named_and_explained_in_chinese_and_summed_up_in_english():
    for id_, strategy in STRATEGIES.items():
        assert strategy.id == id_
        assert is_han(strategy.name[0]) and is_han(strategy.instruction[0])
        assert strategy.summary.isascii()
