"""The same work as moonflow/transformer.lua."""

import mode
import torch
from torch import nn
from torch.nn import functional as F


def training_step(layers, width, heads, tokens, batch, dtype=None):
    model = nn.Sequential(
        *(nn.TransformerEncoderLayer(width, heads, 4 * width, batch_first=True) for _ in range(layers))
    )
    optimizer = mode.optimizer(torch.optim.AdamW, model.parameters(), lr=1e-4)
    x, target = torch.randn(batch, tokens, width), torch.randn(batch, tokens, width)
    loss = mode.autocast(x.device, dtype, lambda: F.mse_loss(model(x), target))
    return mode.training_step(optimizer, loss)


CASES = {"step": training_step}
