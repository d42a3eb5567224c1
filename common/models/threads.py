"""How many cores a process gives to torch."""

import os

import psutil
import torch

# Small models gain nothing from more, and a container sees all of its host's cores.
MAX_THREADS = 8


def use_cores(share: float) -> None:
    """Threads that outnumber the free cores spin and slow everyone. OMP_NUM_THREADS overrides."""
    if "OMP_NUM_THREADS" not in os.environ:
        cores = len(os.sched_getaffinity(0)) if psutil.LINUX else os.cpu_count() or 1
        torch.set_num_threads(max(1, min(MAX_THREADS, int(cores * share))))
