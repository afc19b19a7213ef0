"""Runs each program in a JSON list, and writes what it printed, or why it failed, to another.

Usage: oracle.py PROGRAMS ANSWERS
"""
import json
import sys
import warnings

import torch

TYPES = {
    torch.bool: "Byte",
    torch.uint8: "Byte",
    torch.int8: "Char",
    torch.int16: "Short",
    torch.int32: "Int",
    torch.int64: "Long",
    torch.float32: "Float",
    torch.float64: "Double",
}


def describe(x):
    """The values are text, since JSON has no NaN."""
    if x is None:
        return False
    values = [repr(value) for value in x.detach().double().flatten().tolist()]
    return {"type": f"torch.{TYPES[x.dtype]}Tensor", "sizes": list(x.shape), "values": values}


def answer(program):
    printed = []
    try:
        exec(program, {"print": lambda *tensors: printed.extend(map(describe, tensors))})
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}
    return {"printed": printed}


def main(programs_path, answers_path):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    with open(programs_path) as programs, open(answers_path, "w") as answers:
        json.dump([answer(program) for program in json.load(programs)], answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
