"""A model of BERT-base's shapes in ONNX Runtime, with its weights quantised to 8 bits."""

import logging
import tempfile
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F

WIDTH, HEADS = 768, 12


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))

    def forward(self, x):
        q, k, v = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in self.qkv(x).split(WIDTH, 2))
        mixed = (q @ k.transpose(2, 3) / 8).softmax(-1) @ v
        x = self.norms[0](x + self.mix(mixed.transpose(1, 2).flatten(2)))
        return self.norms[1](x + self.down(F.gelu(self.up(x))))


def bert(batch, length):
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    logging.disable(logging.WARNING)
    model = nn.Sequential(nn.Embedding(30522, WIDTH), nn.LayerNorm(WIDTH), *(Layer() for _ in range(12)))
    ids, options = torch.randint(30000, (batch, length)), onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        whole, small = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        torch.onnx.export(model.eval(), (ids,), whole, dynamo=False)
        quantize_dynamic(whole, small, op_types_to_quantize=["MatMul"])
        session = onnxruntime.InferenceSession(small, options)
    feed = {session.get_inputs()[0].name: ids.numpy()}
    return lambda: session.run(None, feed)


CASES = {"bert": bert}
