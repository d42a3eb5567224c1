"""A real S3 server on loopback: SeaweedFS from conda-forge."""

import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import s3fs

from common.assets import conda_prefix
from pasp.local.processes import wait_until

LOOPBACK, BUCKET = "127.0.0.1", "models"
KEY, SECRET = "test-key", "test-secret"
PORTS = [f"-{p}.port{g}" for p in ("master", "volume", "filer", "s3") for g in ("", ".grpc")]


def aws_variables(endpoint, folder):
    """Explicit, so that no other source of credentials is ever asked."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "no-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "no-credentials"),
    }


def _free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in sockets]


@contextmanager
def seaweed(folder, patch):
    """Yields the variables that reach it, once its one bucket takes files."""
    weed = conda_prefix("seaweedfs", ("seaweedfs",)) / "bin" / "weed"
    user = {"name": "pasp", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    users = folder / "users.json"
    users.write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
    ports = dict(zip(PORTS, _free_ports(len(PORTS)), strict=True))
    flags = ports | {
        "-dir": folder,
        "-ip": LOOPBACK,
        "-ip.bind": LOOPBACK,
        "-master.telemetry": "false",
        "-master.peers": "none",
        "-master.volumeSizeLimitMB": 256,
        "-volume.max": 32,
        "-volume.minFreeSpace": "100MiB",
        "-filer.localSocket": "filer.sock",
        "-s3.localSocket": "s3.sock",
        "-s3.config": users,
        "-s3.port.iceberg": 0,
    }
    command = [weed, "server", "-s3", *(f"{name}={value}" for name, value in flags.items())]
    variables = aws_variables(f"http://{LOOPBACK}:{ports['-s3.port']}", folder)
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, env={}, stdout=log, stderr=log)

    def takes_files():
        assert server.poll() is None, (folder / "log").read_text()
        with suppress(OSError):
            socket.create_connection((LOOPBACK, ports["-s3.port"])).close()
            store = s3fs.S3FileSystem(skip_instance_cache=True)
            store.makedirs(BUCKET, exist_ok=True)
            store.pipe_file(f"{BUCKET}/ready", bytes(2**16))
            return True

    try:
        with patch.context() as starting:
            for name, value in variables.items():
                starting.setenv(name, value)
            assert wait_until(takes_files, 120), (folder / "log").read_text()
        yield variables
    finally:
        server.kill()
        server.wait()
