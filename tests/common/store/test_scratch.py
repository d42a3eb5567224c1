import signal
import subprocess
import sys
import tempfile

from common.store.scratch import remove_abandoned, scratch_folder

KILLED = """
import os
from common.store.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "weights").touch()
    os.kill(os.getpid(), 9)
"""


def test_a_killed_owners_folder_is_removed_and_all_else_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "other" / "kept").mkdir(parents=True)
    (tmp_path / "pasp-scratch-link").symlink_to(tmp_path / "other")
    with scratch_folder() as ours:
        assert subprocess.run([sys.executable, "-c", KILLED]).returncode == -signal.SIGKILL
        (left,) = tmp_path.glob("*/*/weights")
        remove_abandoned()
        assert ours.exists() and not left.parents[1].exists()
    assert not ours.parent.exists() and (tmp_path / "other" / "kept").exists()
