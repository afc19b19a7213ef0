"""The same work as moonflow/sequences.lua."""

import mode
import torch
from decoder import Decoder
from torch import nn
from torch.nn import functional as F


def gpt(layers, width, batch, tokens, vocabulary):
    words, places = nn.Embedding(vocabulary, width), nn.Embedding(tokens, width)
    body = nn.Sequential(
        *(Decoder(width) for _ in range(layers)),
        nn.LayerNorm(width),
        nn.Linear(width, vocabulary, bias=False),
    )
    text, following = torch.randint(vocabulary, (2, batch, tokens))
    positions = torch.arange(tokens)
    parameters = nn.ModuleList([words, places, body]).parameters()

    def loss():
        logits = body(words(text) + places(positions))
        return F.cross_entropy(logits.flatten(0, 1), following.flatten())

    return mode.training_step(mode.optimizer(torch.optim.AdamW, parameters, lr=1e-4), loss)


def bert(layers, batch, tokens):
    options = {"activation": "gelu", "batch_first": True}
    stack = [nn.TransformerEncoderLayer(768, 12, 3072, **options).eval() for _ in range(layers)]
    x, lengths = torch.randn(batch, tokens, 768), tokens - 8 * torch.arange(batch)
    padding = torch.arange(tokens) >= lengths[:, None]

    @torch.inference_mode()
    def encode():
        h = x
        for layer in stack:
            h = layer(h, src_key_padding_mask=padding)

    return encode


def attention(heads, tokens, width):
    q, k, v = (torch.randn(1, heads, tokens, width, requires_grad=True) for _ in range(3))
    seed = torch.randn(1, heads, tokens, width)

    def step():
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        torch.autograd.grad(mixed, (q, k, v), seed)

    return step


def recurrent(kind):
    def case(layers, units, batch, length):
        net = kind(units, units, layers)
        x, target = torch.randn(2, length, batch, units)
        optimizer = mode.optimizer(torch.optim.Adam, net.parameters())
        return mode.training_step(optimizer, lambda: F.mse_loss(net(x)[0], target))

    return case


def sound(batch, length):
    layers, planes = [], 1
    for outputs, side, stride, dilation in (
        (64, 9, 4, 1),
        (128, 5, 2, 1),
        (128, 3, 1, 2),
        (128, 3, 1, 4),
        (256, 3, 2, 1),
    ):
        padding = side // 2 * dilation
        layers += [nn.Conv1d(planes, outputs, side, stride, padding, dilation), nn.ReLU()]
        planes = outputs
    body, head = nn.Sequential(*layers), nn.Linear(planes, 10)
    x, labels = torch.randn(batch, 1, length), torch.randint(10, (batch,))
    optimizer = mode.optimizer(torch.optim.Adam, nn.ModuleList([body, head]).parameters())
    return mode.training_step(optimizer, lambda: F.cross_entropy(head(body(x).mean(2)), labels))


CASES = {
    "gpt": gpt,
    "bert": bert,
    "attention": attention,
    "lstm": recurrent(nn.LSTM),
    "gru": recurrent(nn.GRU),
    "sound": sound,
}
