"""Writes the files that the specs read. With h5py: cd test/hdf5 && python fixtures.py"""
import h5py
import numpy as np

grid = np.arange(35).reshape(5, 7)

with h5py.File("h5py.h5", "w") as f:
    for name in "i1 u1 i2 u2 i4 u4 i8".split():
        limits = np.iinfo(name)
        f["limits/" + name] = np.array([limits.min, 1, limits.max], name)
        f["swapped/" + name] = np.array([limits.min, 1, limits.max], ">" + name)
    f["small"] = np.array([1, 2], "u8")
    for name in "f2 f4 f8".split():
        f["floats/" + name] = np.array([-1.5, 2.0**-24, 65504, np.inf], ">" + name)
    f["bool"] = [True, False, True]
    f.create_dataset("enum", data=[300, -2], dtype=h5py.enum_dtype({"a": -2, "b": 300}, "i2"))
    f["scalar"] = 2.5
    f["empty"] = np.zeros((0, 3), "f4")
    f["null"] = h5py.Empty("f4")
    f.create_dataset("unwritten", (2,), "i4", fillvalue=7)
    f.create_dataset("gzip", data=grid, chunks=(2, 3), compression="gzip", shuffle=True)
    f["text/one"] = "naïve"
    f["text/variable"] = [["a", ""], ["12:3", "line\nend"]]
    f["text/fixed"] = np.array([b"ab", b"c\0d ", b""])
    f["links/soft"] = h5py.SoftLink("/bool")
    f["links/dangling"] = h5py.SoftLink("/nowhere")
    f["links/loop"] = h5py.SoftLink("/links/loop")
    f["links/softCycle"] = h5py.SoftLink("/links")
    f["links/hardCycle"] = f["links"]
    f["links/type"] = np.dtype("f4")

with h5py.File("refused.h5", "w") as f:
    f["sound"] = [1.0, 2.0]
    f["uint64"] = np.array([1, 2**63], "u8")
    f["complex"] = [1j]
    f["long"] = np.array([1], np.longdouble)
    f.create_dataset("vast", (2**20, 2**20), "f4", chunks=(1, 8))
    f["link"] = h5py.ExternalLink("h5py.h5", "/text")
    f["detour"] = h5py.SoftLink("/link/one")
    f.create_dataset("raw", (4,), "u1", external=[("h5py.h5", 0, 4)])
    layout = h5py.VirtualLayout((5, 7), "i8")
    layout[:] = h5py.VirtualSource("h5py.h5", "gzip", (5, 7))
    f.create_virtual_dataset("virtual", layout)

# The newest structures that libhdf5 1.10 knows.
with h5py.File("v110.h5", "w", libver=("v110", "v110")) as f:
    f.create_dataset("fixed", data=grid, chunks=(2, 7), compression="gzip")
    f.create_dataset("growing", data=grid, chunks=(2, 7), maxshape=(None, 7), fletcher32=True)
    f["group/text"] = ["a", "bc"]
