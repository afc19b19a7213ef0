"""The same layer as moonflow/Decoder.lua."""

from torch import nn
from torch.nn import functional as F


class Decoder(nn.Module):
    def __init__(self, width, approximate="none"):
        super().__init__()
        self.approximate = approximate
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.project = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        parts = self.qkv(self.norm1(x)).split(x.size(2), 2)
        heads = (part.unflatten(2, (-1, 64)).transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + self.project(mixed.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norm2(x)), approximate=self.approximate))
