"""The same work as moonflow/gpt2.lua. Decoding has plain functions and a fixed cache."""

import mode
import torch
from decoder import Decoder
from torch import nn
from torch.nn import functional as F

POSITIONS, HEAD_CHANNELS = 1024, 64


def draw(*sizes):
    return torch.empty(sizes).uniform_(-0.03, 0.03)


def linear(inputs, outputs):
    weight, bias = draw(inputs, outputs), draw(outputs)
    return lambda x: torch.addmm(bias, x, weight)


def norm(width):
    weight, bias = torch.ones(width), draw(width)
    return lambda x: F.layer_norm(x, (width,), weight, bias)


def block(width):
    heads, norm1, norm2 = width // HEAD_CHANNELS, norm(width), norm(width)
    split, join = linear(width, 3 * width), linear(width, width)
    widen, narrow = linear(width, 4 * width), linear(4 * width, width)
    cache = torch.empty(2, 1, heads, POSITIONS, HEAD_CHANNELS)

    def forward(x, start):
        count = len(x)
        qkv = split(norm1(x)).view(1, count, 3, heads, -1).permute(2, 0, 3, 1, 4)
        cache[..., start : start + count, :] = qkv[1:]
        keys, values = cache[..., : start + count, :]
        mixed = F.scaled_dot_product_attention(qkv[0], keys, values, is_causal=start == 0)
        x += join(mixed.transpose(1, 2).reshape(count, width))
        x += narrow(F.gelu(widen(norm2(x)), approximate="tanh"))

    return forward


def decode(layers, width, vocabulary, prompt_length, tokens):
    words, positions = draw(vocabulary, width), draw(POSITIONS, width)
    blocks, last_norm = [block(width) for _ in range(layers)], norm(width)
    prompt = torch.randint(vocabulary, (prompt_length,))

    @torch.inference_mode()
    def step():
        unread, start = prompt, 0
        for _ in range(tokens):
            x = words[unread] + positions[start : start + len(unread)]
            for forward in blocks:
                forward(x, start)
            start += len(unread)
            unread = F.linear(last_norm(x[-1:]), words).argmax(1)

    return step


def training_step(layers, width, batch, tokens, vocabulary, dtype=None):
    words, places = nn.Embedding(vocabulary, width), nn.Embedding(tokens, width)
    for table in (words, places):
        nn.init.normal_(table.weight, std=0.02)
    body = nn.Sequential(*(Decoder(width, "tanh") for _ in range(layers)), nn.LayerNorm(width))
    text, following = torch.randint(vocabulary, (2, batch, tokens))
    positions = torch.arange(tokens)
    parameters = nn.ModuleList([words, places, body]).parameters()
    optimizer = mode.optimizer(torch.optim.AdamW, parameters, lr=1e-4)

    def loss():
        logits = F.linear(body(words(text) + places(positions)), words.weight)
        return F.cross_entropy(logits.flatten(0, 1), following.flatten())

    return mode.training_step(optimizer, mode.autocast(text.device, dtype, loss))


CASES = {"decode": decode, "step": training_step}
