"""How the audit log names whoever runs a command."""

import os


def command_actor() -> str:
    # A container's user may have no name.
    return f"cli:{os.environ.get('USER') or os.getuid()}"
