"""The models that other runtimes are measured on, exported and quantized once into a cache folder."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from onnxruntime.quantization import QuantType, quantize_dynamic
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

Floats: TypeAlias = NDArray[np.float32]

INPUT = "pixel_values"
OUTPUT = "last_hidden_state"
DEFAULT_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hexport" / "peers"


def preprocess(model: str, photos: list[Path], size: tuple[int, int] | None) -> list[Floats]:
    """Each photo as the checkpoint's own processor gives it, or whole at a size (width, height)."""
    processor = AutoImageProcessor.from_pretrained(model)
    options = {"size": {"width": size[0], "height": size[1]}, "do_center_crop": False} if size else {}
    return [processor(Image.open(photo).convert("RGB"), return_tensors="np", **options)[INPUT] for photo in photos]


def float_features(model: str, inputs: list[Floats]) -> list[Floats]:
    """What Transformers computes, which every runtime is compared with."""
    network = AutoModel.from_pretrained(model).eval()
    with torch.no_grad():
        return [network(torch.from_numpy(pixels))[OUTPUT].numpy() for pixels in inputs]


def cached(path: Path, write: Callable[[Path], object]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial.onnx")
        write(partial)
        partial.replace(path)
    return path


def export(model: str, example: Floats, path: Path) -> None:
    network = AutoModel.from_pretrained(model).eval()
    names = {"input_names": [INPUT], "output_names": [OUTPUT]}
    program = torch.onnx.export(
        network, (torch.from_numpy(example),), dynamo=True, opset_version=20, verbose=False, **names
    )
    exported = program.model_proto
    del exported.graph.value_info[:]  # The quantizer infers shapes again, and trips over the exporter's.
    onnx.save(exported, path)


def onnx_model(model: str, example: Floats, precision: str, cache: Path) -> Path:
    """The checkpoint in f32, or in ONNX Runtime's dynamic int8 with per-channel weights."""
    folder = cache / model.strip("/").replace("/", "--") / "x".join(map(str, example.shape))
    floats = cached(folder / "f32.onnx", lambda path: export(model, example, path))
    if precision == "f32":
        return floats
    # Products alone, which is its faster and more accurate setting: ConvInteger is slower than Conv.
    options = {"per_channel": True, "weight_type": QuantType.QInt8, "op_types_to_quantize": ["MatMul"]}
    return cached(folder / "int8.onnx", lambda path: quantize_dynamic(floats, path, **options))


def onnx_runtime(path: Path, threads: int) -> Callable[[Floats], Floats]:
    """A function from pixels to features. Its threads stop spinning after each call, so they slow nobody else."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda pixels: session.run([OUTPUT], {INPUT: pixels})[0]
