"""`pasp versions`"""


def versions() -> None:
    raise NotImplementedError


def promote() -> None:
    raise NotImplementedError


def rollback() -> None:
    raise NotImplementedError


def pin() -> None:
    raise NotImplementedError
