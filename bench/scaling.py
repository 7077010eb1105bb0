"""Prints the table of docs/reference/limits.md: CPU time and memory at a usual size, and at ten times that.

The models are narrow, so that arithmetic does not hide what hexport itself spends on each node, photo and token.
"""

import argparse
import json
import random
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import tokenizers
from onnx import helper, numpy_helper
from PIL import Image
from safetensors.numpy import save_file

WIDTH, VOCABULARY, CONTEXT = 32, 384, 8192
CPU, NPU = ("--target", "cpu"), ("--target", "iq-9075")
Command = list[object]


def noise(*shape: int) -> np.ndarray:
    values: np.ndarray = np.random.normal(0, shape[-1] ** -0.5, shape).astype(np.float32)
    return values


def words(count: int) -> str:
    return " ".join("".join(random.choices("aeiounstrlm", k=random.randint(1, 6))) for _ in range(count))


class Network:
    """An ONNX graph whose input is x."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"v{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def save(self, path: Path) -> Path:
        ports = ("x", self.shape), (self.nodes[-1].output[0], None)
        x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in ports)
        body = helper.make_graph(self.nodes, "network", [x], [y], self.constants)
        onnx.save(helper.make_model(body, opset_imports=[helper.make_opsetid("", 21)]), path)
        return path


def transformer(nodes: int) -> Network:
    network = Network(1, 8, WIDTH)
    add, x = network.add, "x"

    def dense(x: str) -> str:
        return add("Add", add("MatMul", x, noise(WIDTH, WIDTH)), noise(WIDTH))

    def norm(x: str) -> str:
        return add("LayerNormalization", x, 1 + noise(WIDTH), noise(WIDTH))

    x = dense(x)
    while len(network.nodes) < nodes:
        y = norm(x)
        weights = add("Softmax", add("MatMul", dense(y), add("Transpose", dense(y), perm=[0, 2, 1])))
        x = add("Add", x, dense(add("MatMul", weights, dense(y))))
        x = add("Add", x, dense(add("Gelu", dense(norm(x)))))
    norm(x)
    return network


def fan(nodes: int) -> Network:
    """Branches that are all alive at once, as the steps of an unrolled loop are, with gaps in memory between them."""
    network = Network(1, WIDTH)
    add = network.add
    branches = [add("Concat", y := add("Mul", "x", noise(WIDTH)), y, axis=1) for _ in range(nodes // 4)]
    whole = add("Concat", *branches, axis=0)
    add("Sum", *(add("Slice", whole, np.array([row]), np.array([row + 1])) for row in range(len(branches))))
    return network


class Jobs:
    """Each makes its files in `folder`, and returns the command to be measured."""

    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder, self.bundle = program, folder, folder / "m.hxp"

    def measure(self, command: Command) -> tuple[float, float]:
        """The CPU's seconds and the peak megabytes. GNU time starts it, since a child inherits its parent's peak."""
        usage = self.folder / "usage"
        timed = ["time", "-f", "%U %S %M", "-o", usage, self.program, *command]
        done = subprocess.run(list(map(str, timed)), capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        user, system, kibibytes = map(float, usage.read_text().split())
        return user + system, kibibytes * 1024 / 1e6

    def compile(self, model: Path, *flags: object) -> Command:
        return ["compile", model, *flags, "--threads", 1, "-o", self.bundle]

    def compile_graph(self, nodes: int, make: Callable[[int], Network], calibrated: bool = False) -> Command:
        network = make(nodes)
        np.save(self.folder / "data.npy", noise(8, *network.shape))
        flags = ("--calibrate", self.folder / "data.npy") if calibrated else ()
        return self.compile(network.save(self.folder / "model.onnx"), *CPU, *flags)

    def check_for_npu(self, nodes: int) -> Command:
        return ["check", transformer(nodes).save(self.folder / "model.onnx"), *NPU]

    def photos(self, count: int) -> Path:
        folder = self.folder / "photos"
        folder.mkdir()
        Image.fromarray(np.random.randint(0, 256, (30, 40, 3), np.uint8)).resize((320, 240)).save(folder / "0.jpg")
        for index in range(1, count):
            shutil.copy(folder / "0.jpg", folder / f"{index}.jpg")
        return folder

    def classifier(self) -> Path:
        network = Network(1, 3, 64, 64)
        x = network.add("Relu", network.add("Conv", "x", noise(WIDTH, 3, 4, 4), strides=[4, 4]))
        network.add("MatMul", network.add("Flatten", network.add("GlobalAveragePool", x)), noise(WIDTH, 10))
        return network.save(self.folder / "model.onnx")

    def compile_classifier(self, *flags: object) -> Command:
        return self.compile(self.classifier(), "--mean", "0.5,0.5,0.5", "--std", "0.5,0.5,0.5", *flags)

    def calibrate_on_photos(self, count: int) -> Command:
        return self.compile_classifier(*NPU, "--precision", "w8a8", "--emulate", 0, "--calibrate", self.photos(count))

    def run_on_photos(self, count: int) -> Command:
        self.measure(self.compile_classifier(*CPU))
        return ["run", self.bundle, self.photos(count), "--threads", 1, "-o", self.folder / "out"]

    def verify_on_photos(self, count: int) -> Command:
        self.measure(self.compile_classifier(*CPU))
        return ["verify", self.bundle, "--against", self.classifier(), self.photos(count), "--threads", 1]

    def decoder(self) -> tokenizers.ByteLevelBPETokenizer:
        """Makes the folder a checkpoint of one Llama block, and returns its tokenizer."""
        config = {"model_type": "llama", "hidden_size": WIDTH, "intermediate_size": WIDTH, "vocab_size": VOCABULARY}
        config |= {"num_hidden_layers": 1, "num_attention_heads": 2, "tie_word_embeddings": True}
        (self.folder / "config.json").write_text(json.dumps(config))
        layers = [f"self_attn.{name}_proj" for name in "qkvo"] + [f"mlp.{name}_proj" for name in ("gate", "up", "down")]
        weights = {f"layers.0.{layer}": noise(WIDTH, WIDTH) for layer in layers}
        for norm in ("norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"):
            weights[norm] = 1 + noise(WIDTH)
        weights["embed_tokens"] = noise(VOCABULARY, WIDTH)
        save_file({f"model.{name}.weight": value for name, value in weights.items()}, self.folder / "model.safetensors")
        tokenizer = tokenizers.ByteLevelBPETokenizer()
        tokenizer.train_from_iterator([words(5000)], VOCABULARY, show_progress=False)
        tokenizer.save(str(self.folder / "tokenizer.json"))
        return tokenizer

    def generate(self, tokens: int, reply: int = 1) -> Command:
        tokenizer = self.decoder()
        self.measure(self.compile(self.folder, *CPU, "--context", CONTEXT))
        (prompt := self.folder / "prompt.txt").write_text(
            tokenizer.decode(tokenizer.encode(words(tokens)).ids[:tokens])
        )
        return ["generate", self.bundle, "--raw", "--prompt-file", prompt, "--max-tokens", reply, "--threads", 1]

    def calibrate_on_text(self, megabytes: int) -> Command:
        self.decoder()
        (self.folder / "corpus.txt").write_text(words(250_000)[:1_000_000] * megabytes)
        return self.compile(self.folder, *CPU, "--calibrate", self.folder / "corpus.txt")


@dataclass
class Row:
    name: str
    usual: int
    unit: str
    job: Callable[[Jobs, int], Command]


ROWS = [
    Row("`compile` a transformer", 1000, "nodes", partial(Jobs.compile_graph, make=transformer)),
    Row("`compile --calibrate` it", 300, "nodes", partial(Jobs.compile_graph, make=transformer, calibrated=True)),
    Row("`check` it for an NPU", 300, "nodes", Jobs.check_for_npu),
    Row("`compile` parallel branches", 2000, "nodes", partial(Jobs.compile_graph, make=fan)),
    Row("`compile --calibrate` for an NPU", 100, "photos", Jobs.calibrate_on_photos),
    Row("`run`", 100, "photos", Jobs.run_on_photos),
    Row("`verify`", 100, "photos", Jobs.verify_on_photos),
    Row("`generate` from a prompt", 800, "tokens", Jobs.generate),
    Row("`generate`, tokenizing alone", 100_000, "tokens", partial(Jobs.generate, reply=0)),
    Row("`compile --calibrate` a language model", 5, "MB of text", Jobs.calibrate_on_text),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hexport", type=Path, default=Path("build/release/hexport"), help="the program")
    parser.add_argument("--rows", nargs="+", default=["*"], help="names or patterns")
    arguments = parser.parse_args()
    print("| Job | Size | CPU seconds | At ten times | Peak MB | At ten times |\n|---|---|---|---|---|---|")
    for row in ROWS:
        if not any(fnmatch(row.name, pattern) for pattern in arguments.rows):
            continue
        results = []
        for size in (row.usual, 10 * row.usual):
            random.seed(0)
            np.random.seed(0)
            with TemporaryDirectory() as folder:
                jobs = Jobs(arguments.hexport, Path(folder))
                results.append(jobs.measure(row.job(jobs, size)))
        seconds = " | ".join(f"{time:.2f}" for time, _ in results)
        megabytes = " | ".join(f"{memory:.0f}" for _, memory in results)
        print(f"| {row.name} | {row.usual:,} {row.unit} | {seconds} | {megabytes} |", flush=True)


if __name__ == "__main__":
    main()
