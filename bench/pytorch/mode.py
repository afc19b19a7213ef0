"""PyTorch's default mode, and its tuned one: fused optimizers and channels-last images."""

import torch

tuned = False


def optimizer(kind, parameters, **options):
    return kind(parameters, **options, **({"fused": True} if tuned else {}))


def laid_out(value, dims=4):
    """A model, or a batch of images, in the mode's memory format."""
    last = torch.channels_last if dims == 4 else torch.channels_last_3d
    return value.to(memory_format=last) if tuned else value


def training_step(optimizer, loss):
    def step():
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step
