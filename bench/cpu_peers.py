"""The runtimes that hexport is measured beside on a CPU, and every route by which each can run a network."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static
from PIL import Image
from torchvision import transforms

import networks
import peers
from models import EXPORTERS, cached, save_export
from peers import INPUT, Floats, Runner

os.environ |= {"OPENVINO_TELEMETRY_OPTOUT": "1", "NNCF_CI": "1"}  # Otherwise importing them reports to Intel.

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PER_CHANNEL = {"per_channel": True, "weight_type": QuantType.QInt8}
OUTPUT = "output"

Routes: TypeAlias = dict[str, Callable[[int], Runner]]  # Each opens a model for so many threads.


@dataclass
class Exports:
    """One network in each form that a runtime takes. Each is written to the folder when it is first wanted."""

    name: str
    network: networks.Network
    folder: Path
    calibration_photos: list[Path]
    litert_python: Path | None

    def inputs(self, photos: list[Path]) -> list[Floats]:
        width, height = self.network.size
        crop = [transforms.Resize(max(width, height) * 256 // 224), transforms.CenterCrop((height, width))]
        prepare = transforms.Compose([*crop, transforms.ToTensor(), transforms.Normalize(IMAGENET_MEAN, IMAGENET_STD)])
        return [prepare(Image.open(photo).convert("RGB"))[None].numpy() for photo in photos]

    @cached_property
    def calibration(self) -> list[Floats]:
        return self.inputs(self.calibration_photos)

    @cached_property
    def module(self) -> torch.nn.Module:
        torch.manual_seed(0)
        module = self.network.make().eval()
        if not self.network.trained:
            networks.settle(module, torch.from_numpy(np.concatenate(self.calibration[:4])))
        return module

    def floats(self, exporter: str) -> Path:
        def export(folder: Path) -> Path:
            options = {"input_names": [INPUT], "output_names": [OUTPUT], **EXPORTERS[exporter]}
            torch.onnx.export(self.module, (torch.from_numpy(self.calibration[0]),), folder / "m.onnx", **options)
            return folder / "m.onnx"

        return cached(self.folder / exporter / "f32.onnx", partial(save_export, export))

    def dynamic(self, exporter: str) -> Path:
        """For products alone, which is ONNX Runtime's faster and more accurate setting for a transformer."""
        write = partial(quantize_dynamic, self.floats(exporter), op_types_to_quantize=["MatMul"], **PER_CHANNEL)
        return cached(self.folder / exporter / "dynamic.onnx", write)

    def static(self, exporter: str) -> Path:
        """With the unsigned activations for which ONNX Runtime has its fastest x86 kernels."""

        def write(path: Path) -> None:
            reader, options = peers.reader_of(self.calibration), {"activation_type": QuantType.QUInt8, **PER_CHANNEL}
            quantize_static(self.floats(exporter), path, reader, QuantFormat.QDQ, **options)

        return cached(self.folder / exporter / "static.onnx", write)

    def by_nncf(self) -> Path:
        """OpenVINO's own quantizer."""
        import nncf
        import openvino

        path = self.folder / "nncf.xml"
        if not path.exists():
            options = {"model_type": nncf.ModelType.TRANSFORMER} if self.network.attends else {}
            model = openvino.Core().read_model(self.floats("TorchScript"))
            model = nncf.quantize(model, nncf.Dataset(self.calibration), subset_size=len(self.calibration), **options)
            openvino.save_model(model, path, compress_to_fp16=False)
        return path

    def for_litert(self, route: str) -> Path:
        if not (self.folder / "f32.tflite").exists():
            torch.save(self.module.state_dict(), self.folder / "weights.pt")
            np.save(self.folder / "calibration.npy", np.concatenate(self.calibration))
            converter = Path(__file__).with_name("to_litert.py")
            subprocess.run([str(self.litert_python), converter, self.name, self.folder], check=True)
        return self.folder / f"{route}.tflite"


def open_vino(path: Path, threads: int) -> Runner:
    """Held to f32, since it would otherwise choose bf16 where the CPU has that."""
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    # It would otherwise use one thread of a core that has two, and bind this process and its children to that.
    settings |= {"ENABLE_HYPER_THREADING": True, "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda pixels: request.infer({INPUT: pixels}, share_inputs=True, share_outputs=True)[0]


class LiteRt:
    """With XNNPACK, which is its default. It is timed by `again`, without the conversions that NumPy does for it."""

    def __init__(self, path: Path, threads: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self.interpreter = Interpreter(str(path), num_threads=threads)
        self.interpreter.allocate_tensors()
        self.again = self.interpreter.invoke

    def __call__(self, pixels: Floats) -> Floats:
        (given,), (taken,) = self.interpreter.get_input_details(), self.interpreter.get_output_details()
        values: Any = pixels.transpose(0, 2, 3, 1)
        if given["dtype"] == np.int8:
            scale, zero = given["quantization"]
            values = np.clip(np.rint(values / scale) + zero, -128, 127).astype(np.int8)
        self.interpreter.set_tensor(given["index"], values)
        self.again()
        result = self.interpreter.get_tensor(taken["index"]).astype(np.float32)
        scale, zero = taken["quantization"]
        return np.asarray((result - zero) * (scale or 1))


def routes_of(exports: Exports, precision: str) -> dict[str, Routes]:
    """By peer. Against int8 a peer may still use f32, if that is faster."""
    ort = {f"f32, {exporter}": partial(peers.onnx_runtime, exports.floats(exporter)) for exporter in EXPORTERS}
    vino = {f"f32, {exporter}": partial(open_vino, exports.floats(exporter)) for exporter in EXPORTERS}
    if precision == "int8":
        for exporter in EXPORTERS:
            ort[f"static, {exporter}"] = partial(peers.onnx_runtime, exports.static(exporter))
            ort[f"dynamic, {exporter}"] = partial(peers.onnx_runtime, exports.dynamic(exporter))
        vino["NNCF"] = partial(open_vino, exports.by_nncf())
    routes: dict[str, Routes] = {"ONNX Runtime": dict(ort), "OpenVINO": dict(vino)}
    if exports.litert_python is not None:
        names = ("f32", "static", "dynamic") if precision == "int8" else ("f32",)
        routes["LiteRT"] = {name: partial(LiteRt, exports.for_litert(name)) for name in names}
    return routes
