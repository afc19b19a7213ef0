"""Runs each program in a JSON list, and writes what it printed, or why it failed, to another.

Usage: oracle.py PROGRAMS ANSWERS
"""
import contextlib
import json
import logging
import sys
import warnings

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

# A fake tensor logs each refusal as well as raising it.
logging.disable(logging.ERROR)

TYPES = {
    torch.bool: "Byte",
    torch.uint8: "Byte",
    torch.int8: "Char",
    torch.int16: "Short",
    torch.int32: "Int",
    torch.int64: "Long",
    torch.float16: "Half",
    torch.bfloat16: "BFloat16",
    torch.float32: "Float",
    torch.float64: "Double",
}


def describe(x):
    """The values are text, since JSON has no NaN."""
    if x is None:
        return False
    if x.is_cuda:
        return {"type": f"torch.{TYPES[x.dtype]}Tensor"}
    values = [repr(value) for value in x.detach().double().flatten().tolist()]
    return {"type": f"torch.{TYPES[x.dtype]}Tensor", "sizes": list(x.shape), "values": values}


def answer(program):
    """Tensors on a GPU are fake: they have types and shapes, but no values."""
    printed = []
    try:
        with FakeTensorMode() if "'cuda'" in program else contextlib.nullcontext():
            exec(program, {"print": lambda *tensors: printed.extend(map(describe, tensors))})
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}
    finally:
        torch.set_autocast_enabled("cpu", False)
        torch.set_autocast_enabled("cuda", False)
        torch.clear_autocast_cache()
    return {"printed": printed}


def main(programs_path, answers_path):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    with open(programs_path) as programs, open(answers_path, "w") as answers:
        json.dump([answer(program) for program in json.load(programs)], answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
