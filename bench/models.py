"""The checkpoints that are compiled for the NPU: where each comes from, and what it is fed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoModelForImageClassification

import peers
from peers import INPUT, Floats

# PyTorch's exporters write one network as different graphs, and a peer can be several times faster on one of them.
EXPORTERS: dict[str, dict[str, Any]] = {
    "dynamo": {"dynamo": True, "opset_version": 20, "verbose": False},
    "TorchScript": {"dynamo": False, "opset_version": 17},
}


def cached(path: Path, write: Callable[[Path], object]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".partial.onnx")
        write(unfinished)
        unfinished.replace(path)
    return path


def save_export(export: Callable[[Path], Path], path: Path) -> None:
    """Keeps, as one file, the model that `export` writes into a folder."""
    with TemporaryDirectory(dir=path.parent) as folder:
        exported = onnx.load(export(Path(folder)))
    del exported.graph.value_info[:]  # The quantizer infers shapes again, and trips over the exporter's.
    onnx.save(exported, path)


@dataclass
class Backbone:
    """A Transformers checkpoint. hexport compiles it as it is, and the peers get its exports."""

    checkpoint: str
    cache: Path
    size: tuple[int, int] | None = None
    output = "last_hidden_state"

    def inputs(self, photos: list[Path]) -> list[Floats]:
        """Each photo as the checkpoint's own processor gives it, or whole at the size (width, height)."""
        processor = AutoImageProcessor.from_pretrained(self.checkpoint)
        size = self.size
        options = {"size": {"width": size[0], "height": size[1]}, "do_center_crop": False} if size else {}
        return [processor(Image.open(photo).convert("RGB"), return_tensors="np", **options)[INPUT] for photo in photos]

    def source(self) -> list[str]:
        return [self.checkpoint, *(["--size", "{}x{}".format(*self.size)] if self.size else [])]

    def network(self) -> torch.nn.Module:
        return AutoModel.from_pretrained(self.checkpoint).eval()

    def for_peers(self, precision: str, example: Floats, exporter: str) -> Path:
        name, shape = self.checkpoint.strip("/").replace("/", "--"), "x".join(map(str, example.shape))
        folder = self.cache / name / shape / exporter
        floats = cached(folder / "f32.onnx", partial(save_export, partial(self.export, example, exporter)))
        if precision == "f32":
            return floats
        return cached(folder / "w8a16.onnx", lambda path: peers.quantize_for_npu(floats, path, [example]))

    def export(self, example: Floats, exporter: str, folder: Path) -> Path:
        options = {"input_names": [INPUT], "output_names": [self.output], **EXPORTERS[exporter]}
        torch.onnx.export(self.network(), (torch.from_numpy(example),), path := folder / "model.onnx", **options)
        return path


class Classifier(Backbone):
    output = "logits"

    def network(self) -> torch.nn.Module:
        return AutoModelForImageClassification.from_pretrained(self.checkpoint).eval()
