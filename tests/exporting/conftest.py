import os

import numpy as np
import pytest

from scenewise.exporting.tracing import Tracer, Value, described


@pytest.fixture(scope="session")
def session_of():
    """Opens an ONNX file, or its bytes, under onnxruntime."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return lambda file: onnxruntime.InferenceSession(file, settings)


@pytest.fixture(scope="session")
def traced(session_of):
    """Turns a function from values of these types to a list of values into one on arrays, which runs its graph."""

    def trace(function, *dtypes):
        op = Tracer()
        inputs = [Value(op, f"input{number}", np.dtype(dtype)) for number, dtype in enumerate(dtypes)]
        outputs = [described(op("Identity", value), None) for value in function(*inputs)]
        session = session_of(op.graph.serialized("piece", [described(one, None) for one in inputs], outputs))
        return lambda *arrays: session.run(
            None, {one.name: np.asarray(array, one.dtype) for one, array in zip(inputs, arrays, strict=True)}
        )

    return trace
