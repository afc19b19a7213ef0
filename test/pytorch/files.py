"""Compares the readers of PyTorch's and NumPy's files, and the writer of NumPy's, with those two.

    python test/pytorch/files.py [CASES [SEED]]

Random values are saved in every layout. files.lua loads each and writes what it found as an .npz
file, with a key for each leaf, which NumPy reads back here.
"""
import collections
import pathlib
import random
import subprocess
import sys
import tempfile
import zipfile

import numpy as np
import torch

ROOT = pathlib.Path(__file__).resolve().parents[2]
DTYPES = [getattr(torch, name) for name in """float64 float32 float16 bfloat16 int64 int32 int16 int8
    uint8 bool uint16 uint32 uint64 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz
    float8_e8m0fnu""".split()]
DESCRS = "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split()
NAMES = ["a", "weight", "layer.0.bias", "é 猫 🐈", "a b", "x.npy", "'\"\\"]


def shape():
    return [random.choice([0, 1, 2, 2, 3, 3, 5]) for _ in range(random.randrange(5))]


def bits(count, width):
    """Any bits, and so NaNs of every kind, but no unsigned value that a long lacks."""
    return np.frombuffer(random.randbytes(count * width), "u1").copy()


def tensor(earlier):
    if earlier and random.random() < 0.3:
        base = random.choice(earlier)
    else:
        dtype = random.choice(DTYPES)
        base = torch.from_numpy(bits(700, dtype.itemsize))
        base = (base & 1 if dtype == torch.bool else base & 127 if dtype == torch.uint64 else base)
        base = base.view(dtype)
        earlier.append(base)
    sizes = shape()
    if random.random() < 0.4:
        return base[7:7 + int(np.prod(sizes))].view(sizes)
    x = base.as_strided(sizes, [random.randrange(30) for _ in sizes], random.randrange(50))
    if random.random() < 0.2:
        x = torch.nn.Parameter(x, requires_grad=x.dtype == torch.float32)
    if random.random() < 0.1:
        x.note = "an attribute"
    return x


def array():
    sizes, descr = shape(), random.choice(DESCRS + ["U3", "S3"])
    count, dtype = int(np.prod(sizes)), np.dtype(random.choice("<>") + descr)
    if descr in DESCRS:
        x = (bits(count, dtype.itemsize) & {"b1": 1, "u8": 127}.get(descr, 255)).view(dtype)
    else:
        words = ["", "ab", "xyz"] + (["é猫🐈"] if descr == "U3" else [])
        x = np.array(random.choices(words, k=count), dtype)
    x = x.reshape(sizes)
    return x.transpose(random.sample(range(x.ndim), x.ndim)) if random.random() < 0.5 else x


def value(earlier, depth=0):
    def items():
        return [value(earlier, depth + 1) for _ in range(random.randrange(5))]

    def pairs():
        return zip(random.sample(NAMES + [0, 1, -3], 5), items())

    leaves = [
        lambda: tensor(earlier), lambda: tensor(earlier), lambda: tensor(earlier), array,
        lambda: random.randrange(-2 ** 200, 2 ** 200) >> random.randrange(200),
        lambda: random.choice([None, True, False, 0.1, -0.0, float("nan"), float("inf"), 255, 256]),
        lambda: random.choice(NAMES), lambda: torch.Size(shape()),
        lambda: np.dtype(random.choice(DESCRS)).type(random.randrange(100)),
    ]
    branches = [items, lambda: tuple(items()), lambda: dict(pairs()),
                lambda: collections.OrderedDict(pairs())]
    return random.choice(branches if depth < 2 else leaves + branches * (depth < 4))()


def flatten(x, path, into):
    """The leaves, as files.lua writes them."""
    if isinstance(x, np.ndarray) and x.dtype.kind in "SU":
        x = x.astype("U").tolist()
    if isinstance(x, (list, tuple, dict)):
        for key, item in x.items() if isinstance(x, dict) else enumerate(x, 1):
            flatten(item, f"{path}/{key}", into)
    elif isinstance(x, torch.Tensor):
        isWidened = x.is_floating_point() and (x.itemsize == 1 or x.dtype == torch.bfloat16)
        into[path] = (x.float() if isWidened else x).detach().numpy()
    elif isinstance(x, (np.ndarray, str, bool, np.bool_)):
        into[path] = np.asarray(x)
    elif x is not None:
        into[path] = np.asarray(str(x) if isinstance(x, int) and float(x) != x else float(x))
    return into


def rezip(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def make(path):
    """Writes a file, and gives the value that is in it."""
    kind = random.choice(["zip", "zip", "deflated", "pickles", "npy", "npz"])
    with open(path, "wb") as file:
        if kind == "npy":
            x = array()
            np.lib.format.write_array(file, x, (random.randint(1, 3), 0))
        elif kind == "npz":
            x = {name: array() for name in random.sample(NAMES, random.randrange(5))}
            random.choice([np.savez, np.savez_compressed])(file, **x)
        else:
            x = value([])
            torch.save(x, file, pickle_protocol=random.randint(2, 5),
                       _use_new_zipfile_serialization=kind != "pickles")
    if kind == "deflated":
        rezip(path)
    return x


def main(cases=2000, seed=1):
    random.seed(seed)
    with tempfile.TemporaryDirectory() as folder:
        expected = [flatten(make(f"{folder}/{i}"), "", {}) for i in range(cases)]
        subprocess.run([ROOT / "build/bin/th", ROOT / "test/pytorch/files.lua", folder, str(cases)],
                       check=True)
        for i, leaves in enumerate(expected):
            with np.load(f"{folder}/{i}.npz") as found:
                assert sorted(found.files) == sorted(leaves), (i, found.files, list(leaves))
                for key, leaf in leaves.items():
                    # By its member's name, as NumPy would take "x.npy" for that of "x".
                    np.testing.assert_array_equal(
                        found[key + ".npy"], leaf.astype(leaf.dtype.newbyteorder("=")),
                        f"file {i}, {key}", strict=True)
    print(f"{cases} files and {sum(map(len, expected))} values agree")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
