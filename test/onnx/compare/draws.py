"""What the cases are drawn from, and the table of them by operator."""

import functools

import numpy as np

ALL = {}
rng = np.random.default_rng()
F, D, H, I, L, B = np.float32, np.float64, np.float16, np.int32, np.int64, np.bool_
SIGNED = (F, F, D, H, I, L, np.int8, np.int16)
NUMBERS = SIGNED + (np.uint8,)


class Case:
    def __init__(
        self, *inputs, outputs=1, opset=22, by_reference=False, by_both=False, **attributes
    ):
        self.inputs, self.outputs, self.opset = list(inputs), outputs, opset
        self.by_reference, self.by_both = by_reference, by_both
        self.attributes = {name: value for name, value in attributes.items() if value is not None}
        while self.inputs and self.inputs[-1] is None:
            self.inputs.pop()


def seed(number):
    rng.bit_generator.state = np.random.default_rng(number).bit_generator.state


def case(names):
    def register(draw):
        for name in names.split():
            ALL[name] = functools.partial(draw, name) if draw.__code__.co_argcount else draw

    return register


def between(low, high):
    return int(rng.integers(low, high + 1))


def chance(p=0.5):
    return rng.random() < p


def pick(*choices):
    return choices[between(0, len(choices) - 1)]


def maybe(value):
    return value if chance() else None


def flag():
    return between(0, 1)


def several(count, low, high):
    return [between(low, high) for _ in range(count)]


def longs(values):
    return np.array(values, L)


def shape(least=0, most=4, empty=False):
    sizes = several(between(least, most), 1, 4)
    if sizes and empty and chance(0.15):
        sizes[between(0, len(sizes) - 1)] = 0
    return sizes


def tensor(sizes, dtype=F):
    if dtype == B:
        return np.array(rng.random(sizes) < 0.5)
    if np.issubdtype(dtype, np.integer):
        return np.array(rng.integers(0 if dtype == np.uint8 else -9, 10, sizes), dtype)
    return np.array(rng.standard_normal(sizes), dtype)


def anything(least=0, most=4, empty=True):
    return tensor(shape(least, most, empty), pick(*NUMBERS, B))


def odd(x):
    """With ties, and numbers that are not finite."""
    special = rng.choice([0, 0.5, 1.5, -2.5, np.inf, -np.inf, np.nan], x.shape)
    return np.where(rng.random(x.shape) < 0.3, special, x).astype(x.dtype)


def broadcasting(sizes):
    return [size if chance(0.7) else 1 for size in sizes[between(0, len(sizes)) :]]


def axis(rank):
    return between(-rank, rank - 1)


def axes(rank, least=1):
    return [int(d) - rank * flag() for d in rng.permutation(rank)[: between(least, rank)]]


def indices(sizes, size):
    return np.array(rng.integers(-size, size, sizes), L)


def number():
    return float(rng.uniform(0.1, 2))
