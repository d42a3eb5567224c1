import subprocess
import sys

SERVICE = """
import gc, weakref
from common.collecting import collect_as_usual, collect_seldom

class Ring:
    def __init__(self):
        self.own = self

def is_freed_soon():
    ring = weakref.ref(Ring())
    kept = [[] for _ in range(20_000)]
    return ring() is None

collect_seldom()
print(is_freed_soon())
collect_as_usual()
print(is_freed_soon())
"""


def test_garbage_waits_while_a_service_starts_and_not_afterwards():
    printed = subprocess.check_output([sys.executable, "-c", SERVICE], text=True)
    assert printed.split() == ["False", "True"]
