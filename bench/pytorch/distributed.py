"""ResNet-50's training step on two ranks, by DistributedDataParallel on Gloo.

The worker is rank 0. It starts rank 1, which is this file, and tells it of each step.
"""

import functools
import os
import subprocess
import sys
import tempfile

import mode
from resnet import training_step
from torch import distributed, nn
from torchvision import models


def join(rank, folder):
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)


def own_step(batch):
    model = mode.laid_out(models.resnet50())
    model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    return training_step(model, batch)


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


def resnet50(batch):
    tell(f"{batch} {mode.tuned:d}")
    step = own_step(batch)
    return lambda: (tell("step"), step())


def follow(folder):
    join(1, folder)
    distributed.barrier()
    step = None
    for line in sys.stdin:
        if line == "step\n":
            step()
        else:
            batch, mode.tuned = map(int, line.split())
            step = own_step(batch)
    os._exit(0)  # Rank 0 has gone, and the group's folder with it.


CASES = {"resnet50": resnet50}

if __name__ == "__main__":
    follow(sys.argv[1])
