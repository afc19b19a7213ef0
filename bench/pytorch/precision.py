"""The same work as moonflow/precision.lua, in bfloat16."""

from functools import partial

import torch
import transformer


def draw(*sizes):
    return torch.empty(sizes).uniform_(-1, 1).bfloat16()


def mm(rows, depth, columns):
    return partial(torch.mm, draw(rows, depth), draw(depth, columns))


def linear(rows, depth, columns):
    return partial(torch.nn.functional.linear, draw(rows, depth), draw(columns, depth))


CASES = {
    "mm_bfloat16": mm,
    "linear_bfloat16": linear,
    "transformer_bfloat16": partial(transformer.training_step, dtype="bfloat16"),
}
