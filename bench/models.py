"""The models that are measured: where each comes from, what it is fed, and how two sets of its outputs compare."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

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


def cached(path: Path, write: Callable[[Path], object]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial.onnx")
        write(partial)
        partial.replace(path)
    return path


def cosines(a: Floats, b: Floats) -> Floats:
    return np.asarray((a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1))


@dataclass
class Backbone:
    """A Transformers checkpoint. hexport compiles it as it is, and the peers get its export."""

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

    def for_peers(self, precision: str, example: Floats) -> Path:
        folder = self.cache / self.checkpoint.strip("/").replace("/", "--") / "x".join(map(str, example.shape))
        floats = cached(folder / "f32.onnx", lambda path: self.export(example, path))
        if precision == "f32":
            return floats
        if precision == "w8a16":
            return cached(folder / "w8a16.onnx", lambda path: peers.quantize_for_npu(floats, path, [example]))
        return cached(folder / "int8.onnx", lambda path: peers.quantize_products(floats, path))

    def export(self, example: Floats, path: Path) -> None:
        network = self.network()
        names = {"input_names": [INPUT], "output_names": [self.output]}
        program = torch.onnx.export(
            network, (torch.from_numpy(example),), dynamo=True, opset_version=20, verbose=False, **names
        )
        exported = program.model_proto
        del exported.graph.value_info[:]  # The quantizer infers shapes again, and trips over the exporter's.
        onnx.save(exported, path)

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
    """One of the tests' ONNX models, which every runtime gets as the same file."""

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

    def for_peers(self, precision: str, example: Floats) -> Path:
        if precision == "f32":
            return self.floats()
        path = self.floats().with_name(f"int8-{len(self.calibration)}.onnx")
        return cached(path, lambda path: peers.quantize_to_qdq(self.floats(), path, self.inputs(self.calibration)))

    def floats(self) -> Path:
        return cached(self.cache / self.name / "f32.onnx", self.export)

    def export(self, path: Path) -> None:
        with TemporaryDirectory(dir=path.parent) as folder:
            runpy.run_path(str(MAKERS))[self.name](folder).replace(path)

    @staticmethod
    def agreement(actual: Floats, expected: Floats) -> str:
        cosine = cosines(actual.reshape(len(actual), -1), expected.reshape(len(expected), -1)).mean()
        return f"top-1 {(actual.argmax(1) == expected.argmax(1)).mean():.1%}, cosine {cosine:.4f}"
