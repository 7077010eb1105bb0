"""The models that are measured: where each comes from, what it is fed, and how two sets of its outputs compare."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from PIL import Image
from torchvision import transforms
from transformers import AutoImageProcessor, AutoModel, AutoModelForImageClassification

import peers
from peers import INPUT, Floats

MAKERS = Path(__file__).parents[1] / "tests" / "system" / "onnx_models.py"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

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


def cosines(a: Floats, b: Floats) -> Floats:
    return np.asarray((a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1))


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

    def expected(self, inputs: list[Floats]) -> list[Floats]:
        network = self.network()
        with torch.no_grad():
            return [network(torch.from_numpy(pixels))[self.output].numpy() for pixels in inputs]

    def for_peers(self, precision: str, example: Floats, exporter: str) -> Path:
        name, shape = self.checkpoint.strip("/").replace("/", "--"), "x".join(map(str, example.shape))
        folder = self.cache / name / shape / exporter
        floats = cached(folder / "f32.onnx", partial(save_export, partial(self.export, example, exporter)))
        if precision == "f32":
            return floats
        if precision == "w8a16":
            return cached(folder / "w8a16.onnx", lambda path: peers.quantize_for_npu(floats, path, [example]))
        return cached(folder / "int8.onnx", lambda path: peers.quantize_products(floats, path))

    def export(self, example: Floats, exporter: str, folder: Path) -> Path:
        options = {"input_names": [INPUT], "output_names": [self.output], **EXPORTERS[exporter]}
        torch.onnx.export(self.network(), (torch.from_numpy(example),), path := folder / "model.onnx", **options)
        return path

    @staticmethod
    def agreement(actual: Floats, expected: Floats) -> str:
        per_token = cosines(actual, expected)
        return f"class {per_token[:, 0].mean():.4f}, patches {per_token[:, 1:].mean():.4f}"


class Classifier(Backbone):
    output = "logits"

    def network(self) -> torch.nn.Module:
        return AutoModelForImageClassification.from_pretrained(self.checkpoint).eval()


@dataclass
class ConvNet:
    """One of the tests' ONNX models. hexport gets TorchScript's export of it, and the peers get each."""

    name: str
    cache: Path
    calibration: list[Path]
    side: int = 224
    output = "logits"

    def inputs(self, photos: list[Path]) -> list[Floats]:
        crop = [transforms.Resize(self.side * 256 // 224), transforms.CenterCrop(self.side)]
        prepare = transforms.Compose([*crop, transforms.ToTensor(), transforms.Normalize(IMAGENET_MEAN, IMAGENET_STD)])
        return [prepare(Image.open(photo).convert("RGB"))[None].numpy() for photo in photos]

    def source(self) -> list[str]:
        return [str(self.floats())]

    def expected(self, inputs: list[Floats]) -> list[Floats]:
        return list(map(peers.onnx_runtime(self.floats(), threads=1), inputs))

    def for_peers(self, precision: str, example: Floats, exporter: str) -> Path:
        floats = self.floats(exporter)
        if precision == "f32":
            return floats
        path = floats.with_name(f"int8-{len(self.calibration)}.onnx")
        return cached(path, lambda path: peers.quantize_to_qdq(floats, path, self.inputs(self.calibration)))

    def floats(self, exporter: str = "TorchScript") -> Path:
        path = self.cache / self.name / exporter / "f32.onnx"
        return cached(path, partial(save_export, partial(self.export, exporter)))

    def export(self, exporter: str, folder: Path) -> Path:
        return Path(runpy.run_path(str(MAKERS))[self.name](folder, **EXPORTERS[exporter]))

    @staticmethod
    def agreement(actual: Floats, expected: Floats) -> str:
        cosine = cosines(actual.reshape(len(actual), -1), expected.reshape(len(expected), -1)).mean()
        return f"top-1 {(actual.argmax(1) == expected.argmax(1)).mean():.1%}, cosine {cosine:.4f}"
