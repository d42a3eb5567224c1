import itertools
import random

from benchmarks import faults
from benchmarks.faulting.kinds import KINDS


def test_every_kind_of_fault_loses_nothing_doubles_nothing_and_fails_no_request():
    found = faults.measure(faults.SHORT)
    assert found["faults_by_kind"] == {kind.name: 1 for kind in KINDS}
    wrong = ("lost", "doubled", "partial_versions", "api_failures", "runs_failed")
    assert {name: found[name] for name in wrong} == dict.fromkeys(wrong, 0), found
    assert found["seen"]["poisoned jobs parked"] == 1
    assert found["api_requests"] and found["versions"] and found["items_checked"]


def test_a_seed_fixes_the_volleys_and_none_strikes_one_target_twice():
    def drawn(seed):
        return list(itertools.islice(faults.volleys(4, random.Random(seed)), 50))

    assert drawn(1) == drawn(1) != drawn(2)
    assert all(0 < len({kind.target for kind in one}) == len(one) for one in drawn(1))
