"""Running the servers without root's rights, which Postgres refuses to have."""

import os
import pwd
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def server_account() -> dict[str, Any]:
    """Options for `subprocess` that drop root's rights, if this process has them."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def hand_over(descriptor: int) -> None:
    if account := server_account():
        os.fchown(descriptor, account["user"], account["group"])


@contextmanager
def lent_folder(folder: Path) -> Iterator[tuple[str, int]]:
    """A path by which a server reaches `folder`, and a descriptor that it must inherit.

    A path through the open descriptor skips the folders above, so they can stay closed to others.
    """
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        account = server_account()
        if account and os.fstat(descriptor).st_uid != account["user"]:  # new, or copied by root
            for path in folder.rglob("*"):
                os.lchown(path, account["user"], account["group"])
            hand_over(descriptor)
        detour = account and sys.platform == "linux"
        yield (f"/proc/self/fd/{descriptor}" if detour else str(folder)), descriptor
    finally:
        os.close(descriptor)
