"""The runtimes that hexport is measured beside, and their quantizers."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import TypeAlias

import numpy as np
import onnxruntime
import onnxruntime_qnn
from numpy.typing import NDArray
from onnxruntime.quantization import QuantType, quantize
from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config, qnn_preprocess_model

Floats: TypeAlias = NDArray[np.float32]
Runner: TypeAlias = Callable[[Floats], Floats]  # From pixels to the model's first output.

INPUT = "pixel_values"
ESTIMATED_TIME = "Simulated (Accelerator exec time us)"


@dataclass(frozen=True)
class Routes:
    """A peer's time for one model, by the exporter that wrote it. The best is the one that counts."""

    times_ms: dict[str, float]

    @property
    def best(self) -> str:
        return min(self.times_ms, key=self.times_ms.__getitem__)

    @property
    def ms(self) -> float:
        return self.times_ms[self.best]

    def describe(self) -> str:
        """The best by name, and what the others took."""
        others = (f"{name}: {ms:.2f}" for name, ms in self.times_ms.items() if name != self.best)
        return f"{self.best} ({', '.join(others)})"


def reader_of(calibration: list[Floats]) -> SimpleNamespace:
    feeds = ({INPUT: pixels} for pixels in calibration)
    return SimpleNamespace(get_next=lambda: next(feeds, None))


def quantize_for_npu(floats: Path, path: Path, calibration: list[Floats]) -> None:
    """W8A16, by the recipe of ONNX Runtime's guide to its QNN provider."""
    source = path if qnn_preprocess_model(floats, path) else floats
    quantize(source, path, get_qnn_qdq_config(source, reader_of(calibration), activation_type=QuantType.QUInt16))


def npu_estimate_ms(path: Path) -> float:
    """For the IQ-9075, with the settings that hexport uses. A node that fell back to the CPU would be an error."""
    with TemporaryDirectory() as folder:
        profile = Path(folder) / "profile.csv"
        settings = {"backend_path": onnxruntime_qnn.get_qnn_htp_path(), "soc_model": "77", "vtcm_mb": "8"}
        settings |= {"htp_graph_finalization_optimization_mode": "3", "offload_graph_io_quantization": "0"}
        settings |= {"profiling_level": "basic", "profiling_file_path": str(profile)}
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        options.add_provider_for_devices([npu_device()], settings)
        onnxruntime.InferenceSession(path, options)
        events = list(csv.DictReader(profile.read_text().splitlines()))
    return sum(int(event["Time"]) for event in events if event["Event Identifier"] == ESTIMATED_TIME) / 1000


@cache
def npu_device() -> onnxruntime.OrtEpDevice:
    provider = onnxruntime_qnn.get_ep_name()
    onnxruntime.register_execution_provider_library(provider, onnxruntime_qnn.get_library_path())
    return next(device for device in onnxruntime.get_ep_devices() if device.ep_name == provider)


def onnx_runtime(path: Path, threads: int) -> Runner:
    """Its threads stop spinning after each call, so they slow nobody else."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda pixels: session.run(None, {INPUT: pixels})[0]
