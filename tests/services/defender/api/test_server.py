import pytest

from common.config import Config
from common.errors import PaspError
from services.defender.api.server import api_keys, bind


@pytest.mark.parametrize("key", [None, "", " , "])
def test_binding_beyond_loopback_without_a_key_is_refused(key):
    with pytest.raises(PaspError, match="needs a key"):
        bind(Config(api_key=key), "0.0.0.0", 0)


def test_a_port_in_use_is_explained():
    with bind(Config(), "127.0.0.1", 0) as taken, pytest.raises(PaspError, match="another --host"):
        taken.listen()
        bind(Config(), *taken.getsockname())


def test_keys_are_separated_by_commas():
    assert api_keys(Config(api_key="one, two,\n")) == ["one", "two"]
