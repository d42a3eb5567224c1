"""`pasp pause`"""


def pause() -> None:
    raise NotImplementedError


def resume() -> None:
    raise NotImplementedError
