"""The runtimes that hexport is measured beside, and their quantizers."""

import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import TypeAlias

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static

Floats: TypeAlias = NDArray[np.float32]
Runner: TypeAlias = Callable[[Floats], Floats]  # From pixels to the model's first output.

INPUT = "pixel_values"
PER_CHANNEL = {"per_channel": True, "weight_type": QuantType.QInt8}


def quantize_products(floats: Path, path: Path) -> None:
    """Dynamic int8 for products alone, which is its faster and more accurate setting for a transformer."""
    quantize_dynamic(floats, path, op_types_to_quantize=["MatMul"], **PER_CHANNEL)


def quantize_to_qdq(floats: Path, path: Path, calibration: list[Floats]) -> None:
    """Static int8, with the unsigned activations for which it has its fastest x86 kernels."""
    feeds = ({INPUT: pixels} for pixels in calibration)
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantize_static(floats, path, reader, QuantFormat.QDQ, activation_type=QuantType.QUInt8, **PER_CHANNEL)


def onnx_runtime(path: Path, threads: int) -> Runner:
    """Its threads stop spinning after each call, so they slow nobody else."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda pixels: session.run(None, {INPUT: pixels})[0]


def open_vino(path: Path, threads: int) -> Runner:
    """Held to f32, since it would otherwise choose bf16 where the CPU has that."""
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # Otherwise importing it reports to Intel's telemetry.
    import openvino  # Only here, so that the other rows run without it.

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    # It would otherwise use one thread of a core that has two, and bind this process and its children to that.
    settings |= {"ENABLE_HYPER_THREADING": True, "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda pixels: request.infer({INPUT: pixels})[0]
