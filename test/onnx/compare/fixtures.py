"""Packs a few small cases of each operator, from a folder that operators.py has filled, as the
fixture of the specs: the names and the sizes of their files, and those end to end.

    python fixtures.py FOLDER test/onnx/operators.npz
"""

import collections
import pathlib
import sys

import numpy as np

CASES, MOST_BYTES = 3, 600


def preference(model):
    """The largest that are small, since the smallest say little."""
    size = model.stat().st_size + sum(x.nbytes for x in np.load(model.with_suffix(".npz")).values())
    return -size if size < MOST_BYTES else size


found = collections.defaultdict(list)
for path in sorted(pathlib.Path(sys.argv[1]).glob("*.onnx")):
    found[path.stem.split("-")[0]].append(path)

chosen = [path for paths in found.values() for path in sorted(paths, key=preference)[:CASES]]
files = [file for path in chosen for file in (path, path.with_suffix(".npz"))]
np.savez_compressed(
    sys.argv[2],
    names=[file.name for file in files],
    sizes=[file.stat().st_size for file in files],
    contents=np.concatenate([np.fromfile(file, np.uint8) for file in files]),
)
