"""Small seeded ONNX models of random operators and shapes, and a verdict on what hexport makes of each.

ONNX Runtime is the reference. To hunt for faults: random_models.py HEXPORT FIRST_SEED COUNT [FLAG...]
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from onnx_graphs import runtime_session
from sketches import Sketch

MOST_ELEMENTS = 40_000
STEPS = []


def step(ranks, weight=1):
    """Registers a way to extend a model from a value of one of these ranks. It gives None if it does not fit."""

    def register(function):
        STEPS.extend([(function, ranks)] * weight)
        return function

    return register


class RandomSketch(Sketch):
    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def number(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def width(self):
        return self.pick(1, 3, 4, 8, 12, 16, 24, 32, 33, 48, 64, 96, 128)

    def like(self, x):
        """A value that broadcasts to x: an earlier one, a constant, or a summary of x."""
        shape = self.shape(x)
        earlier = [name for name in self.trail[:-1] if self.shape(name) == shape]
        if earlier and self.pick(0, 1, 1):
            return self.pick(*earlier)
        if self.pick(0, 1, 1):
            return self.normal(*(extent if self.pick(0, 1) else 1 for extent in shape))
        return self.Tanh(self.ReduceMean(x, [self.number(0, len(shape) - 1)]))


ANY = (2, 3, 4)


@step(ANY, weight=5)
def activation(s, x):
    plain = ["Relu", "Relu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "HardSigmoid", "LeakyRelu", "Elu", "Softplus"]
    return s.pick(
        *(lambda name=name: getattr(s, name)(x) for name in [*plain, "Mish", "Abs", "Neg", "Sin", "Cos", "Softsign"]),
        *[lambda: s.Mul(x, s.Sigmoid(x))] * 3,
        lambda: s.Mul(x, s.Sigmoid(s.Mul(x, 1.702))),
        lambda: s.Clip(x, s.pick(0.0, -1.0, -0.3, 0.1), s.pick(6.0, 1.0, 0.7)),
        lambda: s.PRelu(x, s.normal(s.shape(x)[-1]) / 4),
        lambda: s.Exp(s.Neg(s.Abs(x))),
        lambda: s.Log(s.Add(s.Abs(x), s.pick(1.0, 0.2))),
        lambda: s.Sqrt(s.Add(s.Mul(x, x), 0.1)),
        lambda: s.Where(s.Greater(x, 0.0), x, s.Mul(x, 0.1)),
    )()


@step(ANY, weight=3)
def arithmetic(s, x):
    operator = s.pick("Add", "Add", "Sub", "Mul", "Max", "Min")
    return getattr(s, operator)(*s.pick((x, s.like(x)), (s.like(x), x)))


@step(ANY)
def quotient(s, x):
    if s.pick(0, 1):
        return s.Div(x, s.Add(s.Abs(s.like(x)), 0.5))
    axis = s.number(1, len(s.shape(x)) - 1)
    return s.Div(x, s.Max(s.ReduceL2(x, [axis]), 1e-12)) if s.shape(x)[axis] >= 8 else None


@step((3, 4), weight=6)
def convolution(s, x):
    _, channels, *sides = s.shape(x)
    groups = s.pick(1, 1, 1, channels, next(count for count in (4, 2, 1) if channels % count == 0))
    outputs = channels * s.pick(1, 1, 2) if groups > 1 else s.width()
    kernel = [s.pick(1, 1, 3, 3, 3, 2, 5, 7)] * len(sides) if s.pick(0, 1, 1, 1) else [s.pick(1, 3, 4) for _ in sides]
    dilation, stride = s.pick(1, 1, 1, 2), s.pick(1, 1, 2, 2, 3)
    same = [dilation * (taps - 1) // 2 for taps in kernel]
    pads = s.pick(same * 2, same * 2, [0] * 2 * len(sides), [0] * len(sides) + same)
    if any(side <= dilation * (taps - 1) for side, taps in zip(sides, kernel, strict=True)):
        return None
    weights = s.normal(outputs, channels // groups, *kernel) / np.sqrt(np.prod(kernel) * channels / groups)
    window = {"strides": [stride] * len(sides), "dilations": [dilation] * len(sides), "pads": pads}
    return s.Conv(x, weights, s.normal(outputs) * s.pick(0.25, 0.25, 0.25, 2e-5), group=groups, **window)


@step((4,))
def transposed_convolution(s, x):
    channels, outputs, (taps, pad) = s.shape(x)[1], s.pick(4, 8, 16), s.pick((2, 0), (4, 1), (3, 1))
    weights = s.normal(channels, outputs, taps, taps) / np.sqrt(channels)
    return s.ConvTranspose(x, weights, s.normal(outputs) / 4, strides=[2, 2], pads=[pad] * 4)


@step(ANY, weight=4)
def dense(s, x):
    return s.dense(x, s.width())


@step((3, 4), weight=3)
def pool(s, x):
    sides, taps = s.shape(x)[2:], s.pick(2, 2, 3, 3, 5)
    if min(sides) < taps:
        return None
    pad, stride = s.pick(0, taps // 2), s.pick(1, 2, 2, taps)
    window = {"kernel_shape": [taps] * len(sides), "strides": [stride] * len(sides), "pads": [pad] * 2 * len(sides)}
    # Releases of ONNX disagree on whether a last window that starts in the padding is there.
    window["ceil_mode"] = s.pick(0, 1) if pad == 0 and stride <= taps else 0
    return s.MaxPool(x, **window) if s.pick(0, 1) else s.AveragePool(x, count_include_pad=s.pick(0, 1), **window)


@step((4,), weight=3)
def resize(s, x):
    mode, sides = s.pick("nearest", "nearest", "linear", "linear", "cubic"), s.shape(x)[2:]
    options = {
        "coordinate_transformation_mode": s.pick("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    }
    if mode == "nearest":
        options["nearest_mode"] = s.pick("floor", "floor", "round_prefer_floor", "round_prefer_ceil", "ceil")
    scale = s.pick(2.0, 2.0, 0.5, 0.8, 0.3, 0.7, 1.1, 1.5, 1 / 3, 2.6, 3.0)
    # ONNX's own inference rounds the size in doubles, and ONNX Runtime in floats.
    factor = np.float32(scale)
    if min(sides) * scale < 2 or any(int(side * float(factor)) != int(np.float32(side) * factor) for side in sides):
        return None
    if s.pick(0, 1):
        return s.Resize(x, None, [1.0, 1.0, scale, scale], mode=mode, **options)
    return s.Resize(x, None, None, [*s.shape(x)[:2], *(int(side * scale) + 1 for side in sides)], mode=mode, **options)


@step(ANY, weight=2)
def reduction(s, x):
    shape = s.shape(x)
    axes = sorted({s.number(1, len(shape) - 1) for _ in range(2)})
    operator = s.pick("ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum")
    y = getattr(s, operator)(x, axes, keepdims=s.pick(1, int(len(shape) - len(axes) < 2)))
    return s.Div(y, float(np.prod([shape[axis] for axis in axes])) ** 0.5) if operator == "ReduceSum" else y


@step(ANY, weight=2)
def norm(s, x):
    shape = s.shape(x)
    gain, bias = 1 + s.normal(shape[1]) / 4, s.normal(shape[1]) / 4
    kind = s.pick("layer", "layer", "rms", "instance", "batch")
    if kind == "batch":
        return s.BatchNormalization(x, gain, bias, bias, 1 + gain * gain)
    if kind == "instance":
        return s.InstanceNormalization(x, gain, bias) if np.prod(shape[2:]) >= 16 else None
    if shape[-1] < 8:
        return None
    if kind == "rms":
        return s.Div(x, s.Sqrt(s.Add(s.ReduceMean(s.Mul(x, x), [-1]), 1e-5)))
    return s.LayerNormalization(x, 1 + s.normal(shape[-1]) / 4, s.normal(shape[-1]) / 4)


@step(ANY)
def softmax(s, x):
    axis = s.number(1, len(s.shape(x)) - 1)
    return s.pick(s.Softmax, s.Softmax, s.LogSoftmax)(x, axis=axis) if s.shape(x)[axis] > 1 else None


@step((3,), weight=3)
def attention(s, x):
    tokens = s.shape(x)[1]
    causal = np.triu(np.full((tokens, tokens), -np.inf), 1)
    queries = s.pick(x, x, s.ReduceMean(x, [1]))
    return s.attention(queries, x, s.pick(1, 2, 4), s.pick(8, 16, 32), s.pick(None, causal) if queries == x else None)


@step((3, 4))
def product(s, x):
    *batch, _, depth = range(len(s.shape(x)))
    return s.Div(s.MatMul(x, s.Transpose(s.Tanh(x), perm=[*batch, depth, depth - 1])), s.shape(x)[-1] ** 0.5)


@step(ANY, weight=4)
def rearrangement(s, x):
    shape = s.shape(x)
    axis = s.number(1, len(shape) - 1)
    extent, pads = shape[axis], [0] * 2 * len(shape)
    pads[axis], pads[len(shape) + axis] = s.number(0, min(2, extent - 1)), s.number(0, min(2, extent - 1))
    return s.pick(
        lambda: s.Transpose(x, perm=[0, *(1 + s.rng.permutation(len(shape) - 1)).tolist()]),
        lambda: s.Reshape(x, [shape[0], shape[1], -1] if len(shape) == 4 else [shape[0], -1]),
        lambda: s.Concat(x, s.Tanh(x), axis=axis),
        lambda: s.Concat(s.Relu(x), s.Mul(x, s.pick(3.0, 0.2)), axis=axis),
        lambda: s.Slice(x, [s.number(0, extent // 2)], [extent], [axis], [s.pick(1, 1, 2, 3)]),
        lambda: s.Slice(x, [-1], [-extent - 1], [axis], [-1]),
        lambda: s.Gather(x, s.rng.integers(0, extent, s.number(1, extent)), axis=axis),
        lambda: s.Pad(x, pads, s.pick(0.0, 0.0, 0.5)),
        lambda: s.Pad(x, pads, mode=s.pick("reflect", "edge")),
        lambda: s.Tile(x, [2 if at == axis else 1 for at in range(len(shape))]),
        lambda: s.DepthToSpace(x, blocksize=2, mode="CRD") if len(shape) == 4 and shape[1] % 4 == 0 else None,
    )()


def random_model(seed):
    """The model, and the shape of its input."""
    s = RandomSketch(seed)
    batch, side = s.pick(1, 1, 1, 1, 2), s.number(4, 24)
    image = [batch, s.pick(3, 8, 16, 32, 64), side, s.pick(side, s.number(4, 24))]
    shape = s.pick(
        image, image, image, [batch, s.number(2, 40), s.pick(8, 16, 30, 64)], [s.pick(1, 1, 5), s.number(4, 300)]
    )
    s.trail = [s.input("x", shape)]
    for _ in range(s.number(2, 6)):
        y = None
        while y is None or np.prod(s.shape(y)) > MOST_ELEMENTS:
            y = s.pick(*(function for function, ranks in STEPS if len(s.shape(s.trail[-1])) in ranks))(s, s.trail[-1])
        s.trail.append(y)
    return s.model(s.trail[-1]), shape


@dataclass
class Verdict:
    outcome: str  # "right", "refused" or "wrong".
    detail: str = ""


def is_right(actual, expected, usual, tolerance):
    """Typically within the tolerance of how much the output varies, and nowhere off by half of its whole range."""
    error, seen = np.abs(actual - expected), np.concatenate([expected, usual])
    if np.ptp(seen) <= 1e-4 * np.abs(seen).max():  # It is a constant.
        return error.max() <= tolerance * max(np.abs(seen).max(), 1e-3)
    return np.sqrt(np.mean(error**2)) <= tolerance * seen.std() and error.max() <= np.ptp(seen) / 2


def judge(program, seed, flags, folder):
    """Inputs like the calibration data must come out right. Those half as wide again, or more, right or refused."""
    model, shape = random_model(seed)
    onnx.save(model, folder / "model.onnx")
    rng, reference = np.random.default_rng(seed), runtime_session(folder / "model.onnx")

    def save_samples(name, count, width=1):
        (folder / name).mkdir()
        samples = width * rng.standard_normal([count, *shape], np.float32)
        for index, sample in enumerate(samples):
            np.save(folder / name / f"{index:02}.npy", sample)
        return samples

    def hexport(*arguments):
        done = subprocess.run(
            [program, *arguments, "--threads", "1", "--json"], cwd=folder, capture_output=True, text=True
        )
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout), done.stderr

    def expected_of(samples):
        return np.stack([reference.run(None, {"x": x})[0] for x in samples])

    usual = expected_of(save_samples("calibration", 32)[:8])
    summary, log = hexport("compile", "model.onnx", *flags, "--calibrate", "calibration", "-o", "m.hxp")
    if "error" in summary:
        return Verdict("refused", summary["error"])
    tolerance = {"f32": 1e-3, "w8a8": 0.6}.get(summary["precision"] if "--precision" in flags else None, 0.15)
    widths = {"usual": 1, "wide": 1.5, "wider": 2.5} if "npu" in summary else {"usual": 1}  # A CPU fixes no ranges.
    for name, width in widths.items():
        inputs = save_samples(name, 4, width)
        ran, _ = hexport("run", "m.hxp", name, "-o", f"{name}-results")
        if "error" in ran:
            if width == 1 or "would clip it" not in ran["error"]:
                return Verdict("refused", ran["error"])
            continue
        actual = np.stack([np.load(folder / result["outputs"]["y"]) for result in ran["results"]])
        if not is_right(actual, expected := expected_of(inputs), usual, tolerance):
            error = np.sqrt(np.mean((actual - expected) ** 2)) / usual.std()
            return Verdict("wrong", f"{name} inputs are {error:.1%} off in {summary['precision']}")
    detours = [line for line in log.splitlines() if "goes wrong" in line]
    return Verdict("right", " ".join([summary["precision"], *detours]))


if __name__ == "__main__":
    path, first, count, *given = sys.argv[1:]
    outcomes = Counter()
    for number in range(int(first), int(first) + int(count)):
        with tempfile.TemporaryDirectory() as scratch:
            verdict = judge(Path(path).resolve(), number, given or ["--target", "iq-9075"], Path(scratch))
        outcomes[verdict.outcome] += 1
        operators = " ".join(node.op_type for node in random_model(number)[0].graph.node)
        print(number, verdict.outcome, " ".join(verdict.detail.split()), "|", operators, flush=True)
    print(dict(outcomes))
