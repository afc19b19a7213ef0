"""The same work as moonflow/tensor.lua."""

from functools import partial

import torch

OPERATIONS = {
    "add": lambda x, y, order: torch.add(x, y),
    "mul": lambda x, y, order: torch.mul(x, y),
    "exp": lambda x, y, order: torch.exp(x),
    "tanh": lambda x, y, order: torch.tanh(x),
    "sigmoid": lambda x, y, order: torch.sigmoid(x),
    "sum": lambda x, y, order: x.sum(),
    "sumDim1": lambda x, y, order: x.sum(0, keepdim=True),
    "sumDim2": lambda x, y, order: x.sum(1, keepdim=True),
    "maxDim1": lambda x, y, order: x.max(0, keepdim=True),
    "maxDim2": lambda x, y, order: x.max(1, keepdim=True),
    "transposedCopy": lambda x, y, order: x.t().contiguous(),
    "cast": lambda x, y, order: x.double(),
    "index": lambda x, y, order: x.index_select(0, order),
    "cat": lambda x, y, order: torch.cat((x, y), 1),
    "sort": lambda x, y, order: torch.sort(x),
    "mm": lambda x, y, order: torch.mm(x, y),
    "bmm": lambda x, y, order: torch.bmm(x, y),
}


def case(operation, *sizes):
    return partial(operation, torch.randn(sizes), torch.randn(sizes), torch.randperm(sizes[0]))


CASES = {name: partial(case, operation) for name, operation in OPERATIONS.items()}
