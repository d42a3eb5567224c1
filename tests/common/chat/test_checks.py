from benchmarks.local_endpoint import completion, serving
from common.chat.checks import check_endpoints
from common.config import Config
from tests.endpoints import error


def test_each_endpoint_is_named_with_what_to_fix():
    replies = {
        "good": completion({"ready": True}),
        "locked": error(401),
        "thinking": completion("", "length"),
    }
    with serving(lambda request: replies[request.body["model"]]) as server:
        endpoints = {name: {"url": server.url, "model": name} for name in replies}
        good, locked, thinking = check_endpoints(Config(attacker={"endpoints": endpoints}))
    assert good[:2] == ("attacker.good", True) and "served-model" in good[2]
    assert not locked[1] and "api_key" in locked[2]
    assert not thinking[1] and "output_tokens" in thinking[2]


def test_a_server_that_has_stopped_is_reported():
    with serving(completion) as server:
        config = Config(judge={"endpoint": {"url": server.url, "model": "m"}})
    ((name, ok, message),) = check_endpoints(config)
    assert (name, ok) == ("judge", False) and "No connection" in message
