"""ResNet-50 in each of PyTorch's fast modes and in ONNX Runtime, and a block of a U-Net."""

import io

import mode
import torch
from torch import nn
from torch.nn import functional as F

from resnet import batch_of, models, training_step

WIDTH, SIDE, HEADS, TIME_WIDTH = 320, 32, 8, 1280


def inference(batch, prepare):
    model = models.resnet50().eval().to(memory_format=torch.channels_last)
    images = batch_of(batch)[0].contiguous(memory_format=torch.channels_last)
    with torch.no_grad():
        run = prepare(model, images)
        for _ in range(3):
            run(images)
    return torch.no_grad()(lambda: run(images))


def frozen(model, images):
    return torch.jit.optimize_for_inference(torch.jit.trace(model, images))


def compiled(model, _):
    return torch.compile(model, options={"freezing": True})


def onnx_runtime(batch):
    import onnxruntime

    images, exported = batch_of(batch)[0], io.BytesIO()
    torch.onnx.export(models.resnet50().eval(), (images,), exported, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(exported.getvalue(), options)
    feed = {session.get_inputs()[0].name: images.numpy()}
    return lambda: session.run(None, feed)


class UnetBlock(nn.Module):
    """A residual block with a time embedding, and then self-attention over the pixels."""

    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.GroupNorm(32, WIDTH) for _ in range(3))
        self.convolutions = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, padding=1) for _ in range(2))
        self.qkv = nn.ModuleList(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(3))
        self.embed, self.project = nn.Linear(TIME_WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x, time):
        h = self.convolutions[0](F.silu(self.norms[0](x)))
        h = h + self.embed(F.silu(time))[:, :, None, None]
        x = x + self.convolutions[1](F.silu(self.norms[1](h)))
        tokens = self.norms[2](x).flatten(2).transpose(1, 2)
        heads = (layer(tokens).unflatten(2, (HEADS, -1)).transpose(1, 2) for layer in self.qkv)
        h = self.project(F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2))
        return x + h.unflatten(1, (SIDE, SIDE)).permute(0, 3, 1, 2)


def unet(batch):
    block, time = mode.laid_out(UnetBlock().eval()), torch.randn(batch, TIME_WIDTH)
    x = mode.laid_out(torch.randn(batch, WIDTH, SIDE, SIDE))
    return torch.inference_mode()(lambda: block(x, time))


CASES = {
    "step": lambda *arguments: training_step(models.resnet50(), *arguments),
    "stepCompiled": lambda batch: training_step(torch.compile(models.resnet50()), batch),
    "inferenceFrozen": lambda batch: inference(batch, frozen),
    "inferenceCompiled": lambda batch: inference(batch, compiled),
    "inferenceOnnx": onnx_runtime,
    "unet": unet,
}
