"""Training steps on two ranks, by DistributedDataParallel and by fully_shard, on Gloo.

The worker is rank 0. It starts rank 1, which is this file, and tells it of each step.
"""

import functools
import os
import subprocess
import sys
import tempfile

import mode
import torch
from decoder import Decoder
from resnet import training_step
from torch import distributed, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torchvision import models


def join(rank, folder):
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)


def resnet50(batch):
    model = mode.laid_out(models.resnet50())
    model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    return training_step(model, batch)


def sharded_gpt(layers, width, batch, length):
    model = nn.Sequential(*(Decoder(width) for _ in range(layers)))
    mesh = init_device_mesh("cpu", (2,))
    for layer in model:
        fully_shard(layer, mesh=mesh)
    fully_shard(model, mesh=mesh)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    x = torch.randn(batch, length, width)

    def step():
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()

    return step


STEPS = {"resnet50": resnet50, "shardedGpt": sharded_gpt}


@functools.cache
def other_rank():
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-B", __file__, folder]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        join(0, folder)
        distributed.barrier()
    return process


def tell(line):
    other_rank().stdin.write(f"{line}\n".encode())
    other_rank().stdin.flush()


def lead(name, *sizes):
    tell(" ".join(map(str, [name, int(mode.tuned), *sizes])))
    step = STEPS[name](*sizes)
    return lambda: (tell("step"), step())


def follow(folder):
    join(1, folder)
    distributed.barrier()
    step = None
    for line in sys.stdin:
        if line == "step\n":
            step()
        else:
            name, *numbers = line.split()
            mode.tuned, *sizes = map(int, numbers)
            step = STEPS[name](*sizes)
    os._exit(0)  # Rank 0 has gone, and the group's folder with it.


CASES = {name: functools.partial(lead, name) for name in STEPS}

if __name__ == "__main__":
    follow(sys.argv[1])
