"""Generated passwords, and the URLs that carry them."""

import os
import secrets
import tempfile
from pathlib import Path
from urllib.parse import quote


def write_file(path: Path, content: str, mode: int = 0o600) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(content)
        draft.flush()
        os.fchmod(draft.fileno(), mode)
        # A database whose password was lost in a power cut could not be opened again.
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)


def kept_secret(path: Path, mode: int = 0o600) -> str:
    """The secret in `path`, generated on first use."""
    if not path.exists():
        write_file(path, secrets.token_hex(24), mode)
    return path.read_text().strip()


def postgres_url(password: str, address: str) -> str:
    return f"postgresql://pasp:{quote(password, safe='')}@{address}/postgres"


def redis_url(password: str, address: str) -> str:
    return f"redis://:{quote(password, safe='')}@{address}/0"


def redis_conf(password: str) -> str:
    """Nothing is saved: a message only names a job that Postgres holds."""
    return f'requirepass "{password}"\nsave ""\nappendonly no\n'
