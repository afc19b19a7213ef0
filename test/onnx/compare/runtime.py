"""Has ONNX's checker look at each model in a folder, and ONNX Runtime run it.

    python runtime.py FOLDER

For each NAME.npz of inputs, the results go to NAME.results.npz, or a failure to NAME.problem.
"""

import pathlib
import sys

import numpy as np
import onnx
import onnxruntime

onnxruntime.set_default_logger_severity(4)

for path in sorted(pathlib.Path(sys.argv[1]).glob("*.onnx")):
    try:
        onnx.checker.check_model(path, full_check=True)
        session = onnxruntime.InferenceSession(path)
        given = np.load(path.with_suffix(".npz"))
        inputs = {port.name: given[f"x{i + 1}"] for i, port in enumerate(session.get_inputs())}
        results = {f"y{i + 1}": y for i, y in enumerate(session.run(None, inputs))}
        np.savez(path.with_suffix(".results.npz"), **results)
    except Exception as error:
        path.with_suffix(".problem").write_text(str(error))
