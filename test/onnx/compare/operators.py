"""Draws models of one operator, and writes each with its inputs and the results that are wanted.

    python operators.py FOLDER SEED CASES [NAME]

The results are ONNX Runtime's, or where that has no kernel those of ONNX's reference evaluator.
"""

import pathlib
import sys
import warnings
import zlib

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import cases  # noqa: F401, as these two fill the table
import draws
import layers  # noqa: F401

onnxruntime.set_default_logger_severity(4)
warnings.simplefilter("ignore")


def model_of(op, case):
    """Gives each input at run time or as an initializer, by chance."""
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(case.inputs)]
    given, initializers = {}, []
    for name, x in zip(names, case.inputs):
        if x is not None and draws.chance():
            given[name] = np.asarray(x)
        elif x is not None:
            initializers.append(numpy_helper.from_array(np.asarray(x), name))
    outputs = [f"y{i}" for i in range(case.outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, **case.attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in given.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        initializers,
    )
    opsets = [helper.make_opsetid("", case.opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), given


def results_of(model, given, by_reference):
    if not by_reference:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, given)
        except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
            pass
    return ReferenceEvaluator(model).run(None, given)


def main(folder, seed, count, only=""):
    for op, draw in draws.ALL.items():
        draws.seed(zlib.crc32(f"{op} {seed}".encode()))
        written, problem = 0, None
        for i in range(int(count) if only in op else 0):
            case = draw()
            model, given = model_of(op, case)
            try:
                results = results_of(model, given, case.by_reference)
                if case.by_both:
                    np.testing.assert_allclose(results, results_of(model, given, True), atol=1e-4)
            except Exception as error:  # A draw may be one that the operator does not allow.
                problem = error
                continue
            path = pathlib.Path(folder, f"{op}-{i}")
            onnx.save(model, f"{path}.onnx")
            np.savez(path, **given, **{f"y{k}": y for k, y in enumerate(results)})
            written += 1
        if only in op and written < int(count) / 3:
            sys.exit(f"{op}: only {written} of the draws have results: {problem}")


main(*sys.argv[1:])
