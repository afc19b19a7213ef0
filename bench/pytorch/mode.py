"""PyTorch's modes. The tuned one has fused optimizers and channels-last images. The captured one
has those too, and replays a whole training step as a CUDA graph."""

import torch

tuned = captured = False


def optimizer(kind, parameters, **options):
    if tuned:
        options["fused"] = True
    if captured and kind is not torch.optim.SGD:  # which counts no steps
        options["capturable"] = True
    return kind(parameters, **options)


def laid_out(value, dims=4):
    """A model, or a batch of images, in the mode's memory format."""
    last = torch.channels_last if dims == 4 else torch.channels_last_3d
    return value.to(memory_format=last) if tuned else value


def autocast(device, dtype, loss):
    """The loss under an autocast to the type of that name, if there is one."""
    return torch.autocast(device.type, getattr(torch, dtype))(loss) if dtype else loss


def replays(step):
    """Takes a step for each loss that it yields. A capture needs a warm-up on a side stream."""
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    for _ in range(3):
        side.wait_stream(main)
        with torch.cuda.stream(side):
            loss = step()
        main.wait_stream(side)
        yield loss
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        loss = step()
    while True:
        graph.replay()
        yield loss


def training_step(optimizer, loss):
    def step():
        optimizer.zero_grad()
        value = loss()
        value.backward()
        optimizer.step()
        return value.detach()

    return replays(step).__next__ if captured else step
