"""The processes that torchrun starts for one learner. Without torchrun the team is of one."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NoReturn, ParamSpec, TypeVar

import torch
import torch.distributed as dist
from torch.nn import Parameter

from common.errors import PaspError

P = ParamSpec("P")
T = TypeVar("T")

# Followers wait for as long as there is no run. If a process dies, torchrun stops the others.
_WAIT = timedelta(days=3650)


@dataclass(frozen=True, slots=True)
class Team:
    """Rank 0 talks to Postgres and gives the orders. All ranks hold the same weights."""

    rank: int = 0
    size: int = 1
    # Orders travel on the CPU, so that waiting for one keeps no GPU spinning.
    orders: Any = None

    def order(self, method: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Calls a method here, and has every follower call it on its own object."""
        if self.size > 1:
            dist.broadcast_object_list([(method.__name__, args, kwargs)], 0, self.orders)
        return method(*args, **kwargs)

    def follow(self, replica: object) -> NoReturn:
        while True:
            received: list[Any] = [None]
            dist.broadcast_object_list(received, 0, self.orders)
            name, args, kwargs = received[0]
            with suppress(PaspError):  # rank 0 has the same error, and reports it
                getattr(replica, name)(*args, **kwargs)

    def share_of(self, texts: Sequence[str]) -> list[int]:
        """The indices for this rank, dealt out by length so that all ranks end together."""
        if self.size == 1:
            return list(range(len(texts)))
        by_length = sorted(range(len(texts)), key=lambda at: -len(texts[at]))
        return sorted(by_length[self.rank :: self.size])

    def gather(self, work: Callable[[], T]) -> list[T]:
        """Every rank's result. A PaspError on one is raised on all, which keeps them in step."""
        if self.size == 1:
            return [work()]
        own: T | PaspError
        try:
            own = work()
        except PaspError as error:
            own = error
        results: list[Any] = [None] * self.size
        dist.all_gather_object(results, own, self.orders)
        for result in results:
            if isinstance(result, PaspError):
                raise result
        return results

    def add_up_gradients(self, weights: Sequence[Parameter]) -> None:
        """Once a step, since ranks take different numbers of passes, or none."""
        if self.size == 1:
            return
        parts = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
        total = torch.cat([part.flatten() for part in parts])
        dist.all_reduce(total)
        for weight, part in zip(weights, total.split([w.numel() for w in weights]), strict=True):
            weight.grad = part.view_as(weight)


ALONE = Team()


@contextmanager
def joined() -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ALONE
        return
    gpus, rank = torch.cuda.device_count(), int(os.environ["LOCAL_RANK"])
    if 0 < gpus <= rank:
        raise PaspError(f"There are more processes than the {gpus} GPUs. Lower --nproc-per-node.")
    if gpus:
        torch.cuda.set_device(rank)
    dist.init_process_group("cpu:gloo,cuda:nccl" if gpus else "gloo")
    try:
        orders = dist.new_group(backend="gloo", timeout=_WAIT)
        yield Team(dist.get_rank(), dist.get_world_size(), orders)
    finally:
        dist.destroy_process_group()
