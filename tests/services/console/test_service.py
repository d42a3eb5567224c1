import socket

import pytest

from common.config import Config
from common.errors import PaspError
from services.console.service import serve


def test_a_taken_port_is_named_with_its_setting():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = Config(console={"port": taken.getsockname()[1]})
        with pytest.raises(PaspError, match="PASP_CONSOLE__PORT"):
            serve(config, None, None)
