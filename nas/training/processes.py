"""This process's place among those that `torchrun` started. Alone, it is the first of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed

from nas.training.fast import choose_device


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    local_rank: int = 0
    count: int = 1


@contextmanager
def joined(device_name: str) -> Iterator[Processes]:
    device, count = choose_device(device_name), int(os.environ.get("WORLD_SIZE", 1))
    if count == 1:
        yield Processes(device)
        return
    local_rank = int(os.environ["LOCAL_RANK"])
    if device.type == "cuda":
        device = torch.device("cuda", local_rank)
        torch.cuda.set_device(device)
    if os.environ.get("LOCAL_WORLD_SIZE") == str(count):  # On one machine, listen on loopback alone.
        for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(name, "lo")
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Processes(device, distributed.get_rank(), local_rank, count)
    finally:
        distributed.destroy_process_group()
