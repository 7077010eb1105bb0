"""Fixtures for tests that drive the hexport program, with Transformers as the reference."""

import gzip
import importlib
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import decoders
import references
from standin import save_standin

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("HEXPORT", ROOT / "build/release/hexport"))
SHARED = ROOT.parent / "shared"


@dataclass
class Finished:
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture(scope="session")
def program():
    return PROGRAM


@pytest.fixture(scope="session")
def hexport():
    """Runs the program and asserts its exit status. A variable whose value is None is unset."""

    def run(*args, env=None, status=0, **options):
        variables = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
        done = subprocess.run([PROGRAM, *map(str, args)], env=variables, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stderr
        return Finished(done.stdout, done.stderr)

    return run


@pytest.fixture(scope="session")
def sdk(hexport):
    return Path(hexport("sdk", "install", "--json").json["installed"][0]["folder"])


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the test data in ../shared is missing")
    return SHARED


@pytest.fixture(scope="session")
def calibration_photos(shared):
    return shared / "data/imagenet/calibration"


@pytest.fixture(scope="session")
def evaluation_photos(shared):
    return sorted((shared / "data/imagenet/evaluation").iterdir())


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A folder of made-up photos, for tests that need no real ones."""
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(8):
        references.make_photo(seed).save(folder / f"photo{seed}.png")
    return folder


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    return references.save_tiny("dinov2", tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def standin(tmp_path_factory):
    """DINOv3 ViT-S/16's architecture with DINOv2's trained weights, as DINOv3's own are gated."""
    return save_standin(tmp_path_factory.mktemp("standin"))


@dataclass
class Fashion:
    network: Path
    report: dict
    test_images: np.ndarray
    test_classes: np.ndarray


@pytest.fixture(scope="session")
def fashion(hexport, tmp_path_factory):
    """What `fit` makes, by default, of Fashion-MNIST's training set."""

    def read(name):
        with gzip.open(f"/usr/share/datasets/fashion-mnist/{name}-ubyte.gz") as file:
            shape = np.frombuffer(file.read(4 * file.read(4)[3]), ">u4")
            return np.frombuffer(file.read(), np.uint8).reshape(shape)

    folder = tmp_path_factory.mktemp("fashion")
    np.savez(folder / "train.npz", x=read("train-images-idx3"), y=read("train-labels-idx1"))
    classes = "top,trouser,pullover,dress,coat,sandal,shirt,sneaker,bag,boot"
    report = hexport("fit", folder / "train.npz", "--labels", classes, "-o", folder / "fashion.onnx", "--json").json
    return Fashion(folder / "fashion.onnx", report, read("t10k-images-idx3").astype("f"), read("t10k-labels-idx1"))


@pytest.fixture
def run_batch(hexport, tmp_path):
    """Compiles a fitted network in int8 for all these examples at once, and gives their logits."""

    def run(network, x, *flags):
        np.save(tmp_path / "batch.npy", x.astype("f"))
        hexport(
            "compile", network, "--target", "cpu", "--shape", f"batch={len(x)}", "-o", tmp_path / "batch.hxp", *flags
        )
        hexport("run", tmp_path / "batch.hxp", tmp_path / "batch.npy", "-o", tmp_path)
        return np.load(tmp_path / "batch/logits.npy")

    return run


@pytest.fixture
def editable_checkpoint(tiny_checkpoint, tmp_path):
    return Path(shutil.copytree(tiny_checkpoint, tmp_path / "checkpoint"))


@pytest.fixture
def run_f32(hexport, tmp_path):
    """Compiles a model for the CPU in f32, to m.hxp, and gives its inputs and outputs for one photo or array."""

    def run(model, sample, *flags):
        hexport("compile", model, "--target", "cpu", "--precision", "f32", "-o", tmp_path / "m.hxp", *flags)
        hexport("run", tmp_path / "m.hxp", sample, "-o", tmp_path / "out", "--save-inputs")
        return references.saved(tmp_path / "out" / sample.stem)

    return run


@pytest.fixture(scope="session")
def classifier(hexport, tmp_path_factory):
    """A small ViT whose labels are a to g: its checkpoint, and its bundle for the CPU in f32."""
    folder = tmp_path_factory.mktemp("classifier")
    checkpoint = references.save_tiny("vit-classifier", folder / "checkpoint")
    sizes = "--size", "32x32", "--size", "64x32"
    hexport("compile", checkpoint, "--target", "cpu", "--precision", "f32", *sizes, "-o", folder / "m.hxp")
    return checkpoint, folder / "m.hxp"


@dataclass
class Talker:
    checkpoint: Path
    bundle: Path
    adapter: Path


@pytest.fixture(scope="session")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "text.txt"
    path.write_text(decoders.made_up_text(3000))
    return path


@pytest.fixture(scope="session")
def talker(hexport, tmp_path_factory):
    """A small language model with no chat template, in f32 with a context of 96, and a LoRA adapter for it."""
    import adapters  # PEFT takes seconds to import.

    folder = tmp_path_factory.mktemp("talker")
    checkpoint = decoders.save_decoder("qwen2", folder / "checkpoint")
    flags = "--target", "cpu", "--precision", "f32", "--context", 96, "--lora-rank", 4
    hexport("compile", checkpoint, *flags, "-o", folder / "m.hxp")
    lesson = decoders.encode(checkpoint, decoders.made_up_text(30))
    return Talker(checkpoint, folder / "m.hxp", adapters.train(checkpoint, folder / "adapter", lesson))


@pytest.fixture(scope="session")
def chatter(hexport, tmp_path_factory):
    """The same with a template that takes tools, as chat.hxp."""
    import adapters
    import serving

    folder = tmp_path_factory.mktemp("chatter")
    checkpoint = serving.save_chat_model(folder / "checkpoint")
    hexport("compile", checkpoint, "--target", "cpu", "--precision", "f32", "--lora-rank", 4, "-o", folder / "chat.hxp")
    lesson = decoders.encode(checkpoint, decoders.made_up_text(30))
    return Talker(checkpoint, folder / "chat.hxp", adapters.train(checkpoint, folder / "adapter", lesson))


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A folder with the Python package, laid out as in its wheel, with this build's module and programs."""
    package = shutil.copytree(ROOT / "python/hexport", tmp_path_factory.mktemp("site") / "hexport")
    for component in ("programs", "python"):
        flags = "--prefix", package, "--component", component
        subprocess.run(["cmake", "--install", PROGRAM.parent, *flags], check=True, stdout=subprocess.DEVNULL)
    return package.parent


@pytest.fixture(scope="session")
def hx(site):
    """That package."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        return importlib.import_module("hexport")
