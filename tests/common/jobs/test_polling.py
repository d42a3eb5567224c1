import errno

import pytest

from common.jobs import polling
from common.store.model_files import StoreAway


def test_a_loop_outlasts_a_full_disk_or_an_absent_store_but_not_a_missing_file(monkeypatch):
    monkeypatch.setattr(polling, "DISK_RETRY_SECONDS", 0)
    faults = iter([OSError(errno.ENOSPC, "Full"), StoreAway("Away"), FileNotFoundError()])

    def tick():
        raise next(faults)

    with pytest.raises(FileNotFoundError):
        polling.poll(tick, 0)
