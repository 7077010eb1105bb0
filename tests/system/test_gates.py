"""Models that a cosine cannot judge come out right by default, on every target. ONNX Runtime is the reference."""

from dataclasses import dataclass

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from expressions import run_on_qnn
from onnx_graphs import runtime_session
from sketches import Sketch

pytestmark = pytest.mark.usefixtures("sdk")
NPU, CPU = ("--target", "iq-9075"), ("--target", "cpu")
LOWEST = float(np.finfo("f").min)
# An income, an age, a ratio, a pressure, a temperature in kelvin and a count.
MEANS, SPREADS = np.array([60_000, 38, 0.4, 101_300, 291, 3]), np.array([18_000, 11, 0.1, 250, 2, 1.2])


@dataclass
class Case:
    sketch: Sketch
    result: str
    sample: object = None  # Gives a calibration sample, by input. By default noise for x.
    test: object = None  # Gives a sample to test on. By default the same.
    parts: object = lambda y, _: [y]  # What a user reads of the output, each judged against its own spread.


@pytest.fixture
def bench(hexport, tmp_path):
    class Bench:
        def compile(self, case, *flags, data=True, status=0):
            self.case, s = case, case.sketch
            self.sample = case.sample or (lambda: {"x": s.normal(*s.shape("x"))})
            onnx.save(s.model(case.result), tmp_path / "model.onnx")
            calibration = ["--calibrate", self.save("data", [self.sample() for _ in range(48)])] if data else []
            command = ["compile", "model.onnx", *flags, *calibration, "-o", "m.hxp", "--json"]
            return hexport(*command, cwd=tmp_path, status=status)

        def save(self, name, samples):
            (tmp_path / name).mkdir(exist_ok=True)
            for index, sample in enumerate(samples):
                sample |= {key: array.astype("f") for key, array in sample.items() if array.dtype == float}
                np.savez(tmp_path / name / f"{index:02}.npz", **sample)
            return name

        def run(self, samples, *flags, status=0):
            command = ["run", "m.hxp", self.save("tests", samples), "-o", "results", "--json", *flags]
            return hexport(*command, cwd=tmp_path, status=status).json

        def errors(self, *flags):
            samples = [(self.case.test or self.sample)() for _ in range(24)]
            ours = [np.load(tmp_path / result["outputs"]["y"]) for result in self.run(samples, *flags)["results"]]
            session = runtime_session(tmp_path / "model.onnx")
            theirs = [session.run(None, sample)[0] for sample in samples]
            actual, expected = (
                [np.concatenate(part, None) for part in zip(*map(self.case.parts, outputs, samples), strict=True)]
                for outputs in (ours, theirs)
            )
            return [
                np.sqrt(np.mean((a - e) ** 2.0)) / e.std(dtype=float) for a, e in zip(actual, expected, strict=True)
            ]

        def verify(self, *flags, status=0):
            return hexport(
                "verify", "m.hxp", "--against", "model.onnx", "tests", "--json", *flags, cwd=tmp_path, status=status
            )

    return Bench()


def columns(y, _):
    return list(y.reshape(-1, y.shape[-1]).T)


def records(s):
    return lambda: {"x": MEANS + SPREADS * s.normal(1, 6)}


def one_probability(s):
    scaled = s.Div(s.Sub(s.input("x", [1, 6]), MEANS), SPREADS)
    return Case(s, s.Sigmoid(s.dense(s.Relu(s.dense(scaled, 24)), 1, gain=4)), records(s))


def scaler_in_the_first_layer(s):
    weights = s.normal(6, 24) / 2
    hidden = s.Gemm(s.input("x", [1, 6]), weights / SPREADS[:, None], -(MEANS / SPREADS) @ weights)
    return Case(s, s.dense(s.Relu(hidden), 3), records(s), parts=columns)


def unlike_results(s):
    return Case(s, s.dense(s.Tanh(s.dense(s.input("x", [1, 12]), 24)), 6, SPREADS, MEANS), parts=columns)


def many_results_round_their_own_offsets(s):
    hidden = s.Relu(s.dense(s.input("x", [1, 12]), 24))
    return Case(s, s.dense(hidden, 40, 10 ** s.rng.uniform(-2, 2, 40), 300 * s.normal(40)), parts=columns)


def unlike_channels_of_a_map(s):
    hidden = s.Relu(s.conv(s.input("x", [1, 4, 8, 8]), 16))
    y = s.Conv(hidden, s.normal(6, 16, 1, 1) * SPREADS[:, None, None, None] / 4, MEANS)
    return Case(s, y, parts=lambda y, _: list(y[0]))


def unlike_hidden_neurons(s):
    sizes = 10 ** np.linspace(-3, 3, 24)
    hidden = s.Relu(s.dense(s.input("x", [1, 12]), 24, sizes))
    return Case(s, s.MatMul(hidden, s.normal(24, 4) / sizes[:, None]))


def features_joined_with_raw_columns(s):
    features, raw = s.Tanh(s.dense(s.input("z", [1, 12]), 10)), s.input("x", [1, 6])
    weights = s.normal(16, 8) / np.concatenate([np.ones(10), SPREADS])[:, None]
    y = s.Gemm(s.Concat(features, raw, axis=1), weights, -MEANS @ weights[10:])
    return Case(s, s.dense(s.Relu(y), 2), lambda: {"z": s.normal(1, 12), **records(s)()})


def scores_beside_boxes(s):
    cells = s.Sigmoid(s.conv(s.Relu(s.conv(s.input("x", [1, 3, 12, 12]), 16, stride=2)), 24, taps=1))
    rows = s.Mul(s.Transpose(s.Reshape(cells, [1, 24, 36]), perm=[0, 2, 1]), [4096.0] * 4 + [1.0] * 20)
    return Case(s, rows, parts=lambda y, _: [y[..., :4], y[..., 4:]])


def encoder(s, hide, seen, met, pooled=False):
    """Two blocks on 10 tokens. `hide` gives the mask from which tokens are real; `seen` and `met` give those."""
    x, real = s.input("x", [1, 10, 24]), s.input("real", [1, 10], TensorProto.INT64)
    mask = hide(s.Unsqueeze(real, [1, 2]))
    for _ in range(2):
        normed = s.LayerNormalization(x, np.ones(24))
        x = s.Add(x, s.dense(s.attention(normed, normed, 2, 12, mask), 24))
    if pooled:
        weights = s.Unsqueeze(s.Cast(real, to=TensorProto.FLOAT), [2])
        x = s.ReduceSum(s.Mul(x, s.Reciprocal(s.Div(s.ReduceSum(weights, [1]), s.Add(weights, 1e-9)))), [1], keepdims=0)
    sample, test = (
        lambda kept=kept: {"x": s.normal(1, 10, 24), "real": kept()[None].astype(int)} for kept in (seen, met)
    )
    return Case(s, x, sample, test, lambda y, inputs: [y if pooled else y[inputs["real"] == 1]])


def added(s):
    return lambda real: s.Mul(s.Sub(1.0, s.Cast(real, to=TensorProto.FLOAT)), LOWEST)


def padding_never_seen(s):
    return encoder(s, added(s), lambda: np.ones(10), lambda: np.arange(10) < 2)


def padding_never_seen_by_a_mean(s):
    return encoder(s, added(s), lambda: np.ones(10), lambda: np.arange(10) < 2, pooled=True)


def padding_never_seen_by_a_select(s):
    def hide(real):
        return lambda scores: s.Where(s.Equal(real, 0), -np.inf, scores)

    return encoder(s, hide, lambda: np.ones(10), lambda: np.arange(10) < 3)


def padding_on_the_left(s):
    def kept():
        return np.arange(10) >= s.rng.integers(1, 8)

    return encoder(s, lambda real: s.Add(added(s)(real), np.triu(np.full((10, 10), LOWEST), 1)), kept, kept)


def log_spectrum(s):
    """A tone leaves most bands all but empty, and the logarithm magnifies what rounding puts there."""
    turns = np.exp(2j * np.pi * np.outer(np.arange(24), np.arange(48)) / 48) * np.hanning(48)
    x = s.input("x", [1, 1, 480])
    real, imaginary = (s.Conv(x, part[:, None], strides=[24]) for part in (turns.real, turns.imag))
    power = s.Transpose(s.Add(s.Mul(real, real), s.Mul(imaginary, imaginary)), perm=[0, 2, 1])
    bands = s.MatMul(power, np.repeat(np.eye(12), 2, axis=0))

    def tone():
        return {
            "x": (np.sin(np.arange(480) * s.rng.uniform(0.2, 1)) + s.normal(1, 1, 480) / 200) * s.rng.uniform(0.01, 1)
        }

    return Case(s, s.Log(s.Add(bands, 1e-7)), tone)


CASES = [
    one_probability,
    scaler_in_the_first_layer,
    unlike_results,
    many_results_round_their_own_offsets,
    unlike_channels_of_a_map,
    unlike_hidden_neurons,
    features_joined_with_raw_columns,
    scores_beside_boxes,
    padding_never_seen,
    padding_never_seen_by_a_mean,
    padding_never_seen_by_a_select,
    padding_on_the_left,
]


@pytest.mark.parametrize("make", CASES)
def test_each_part_is_right_on_the_npu(bench, make):
    assert bench.compile(make(Sketch()), *NPU).json["npu"]["graph_count"] == 1
    assert max(bench.errors()) < 0.06


@pytest.mark.parametrize("data", [True, False])
@pytest.mark.parametrize("make", [*CASES, log_spectrum])
def test_each_part_is_right_on_the_cpu(bench, make, data):
    bench.compile(make(Sketch()), *CPU, data=data)
    assert max(bench.errors()) < 0.06


def test_a_spectrum_that_no_integers_hold_runs_in_fp16(bench):
    assert bench.compile(log_spectrum(Sketch()), *NPU).json["precision"] == "fp16"
    assert bench.errors()[0] < 0.06


@pytest.mark.parametrize("make", [one_probability, unlike_results])
def test_onnx_runtime_leaves_the_hosts_work_off_the_npu(hexport, bench, tmp_path, make):
    bench.compile(make(Sketch()), *NPU)
    hexport("export", "m.hxp", "--as", "onnx-epcontext", "-o", "context.onnx", cwd=tmp_path)
    (result,) = bench.run([sample := bench.sample()])["results"]
    expected = np.load(tmp_path / result["outputs"]["y"])
    np.testing.assert_allclose(run_on_qnn(tmp_path / "context.onnx", sample)["y"], expected, rtol=1e-5)


def test_the_cpu_keeps_only_the_harmful_layers_in_f32(bench):
    summary = bench.compile(unlike_results(Sketch()), *CPU, data=False).json
    assert (summary["precision"], summary["entries"][0]["precision"]) == ("mixed", "int8 with 1 of 2 layers in f32")


@pytest.mark.parametrize("flags", [(*CPU, "--precision", "int8"), (*NPU, "--precision", "w8a8", "--emulate", "0")])
def test_garbage_fails_unless_the_gate_is_lowered(bench, flags):
    message = bench.compile(log_spectrum(Sketch()), *flags, status=1).json["error"]
    assert "--precision auto" in message
    bench.compile(log_spectrum(Sketch()), *flags, "--min-cosine", 0)
    assert bench.errors()[0] > 0.5


def test_verify_sees_a_small_part_that_a_cosine_cannot(bench, tmp_path):
    bench.compile(unlike_results(Sketch()), *CPU, "--precision", "f32")
    model = onnx.load(tmp_path / "model.onnx")
    bias = model.graph.initializer[-1]
    bias.CopyFrom(onnx.numpy_helper.from_array((MEANS + 0.05 * (np.arange(6) == 2)).astype("f"), bias.name))
    onnx.save(model, tmp_path / "model.onnx")
    expected = bench.errors()[2]

    found = bench.verify("--min-cosine", 0.99, status=1).json
    assert found["cosines"][0]["cosine"] > 0.99999
    assert found["errors"] == [
        {"output": "y", "part": "entry 2 of axis 1", "relative_error": pytest.approx(expected, rel=0.01)}
    ]
    assert "entry 2 of axis 1" in found["error"]
    assert "entry 2 of axis 1" in bench.verify().stderr


def test_verify_fails_on_infinity(bench, tmp_path):
    def exponential(gain):
        s = Sketch()
        return Case(s, s.Exp(s.dense(s.input("x", [1, 8]), 8, gain)))

    bench.compile(exponential(1000), *CPU, "--precision", "f32", data=False)
    onnx.save((tame := exponential(1)).sketch.model(tame.result), tmp_path / "model.onnx")
    bench.save("tests", [bench.sample()])
    assert "infinity" in bench.verify(status=1).json["error"]


def test_verify_passes_over_padding(bench):
    bench.compile(padding_on_the_left(Sketch()), *NPU)
    (expected,) = bench.errors("--backend", "sim")
    assert bench.verify("--min-cosine", 0.998).json["errors"][0]["relative_error"] < 3 * expected


@pytest.mark.parametrize("backend", ["htp", "sim"])
def test_an_input_that_would_be_clipped_is_refused(bench, backend):
    s = Sketch()
    bench.compile(Case(s, s.dense(s.input("x", [1, 64]), 8)), *NPU)
    bench.case.test = lambda: {"x": 1.5 * s.normal(1, 64)}
    assert bench.errors("--backend", backend)[0] < 0.02
    message = bench.run([{"x": np.linspace(0, 255, 64)[None]}], "--backend", backend, status=1)["error"]
    assert "the input 'x' ranges from 0 to 255, but the NPU's range for it is -" in message


def test_a_column_in_the_wrong_unit_is_refused(bench):
    bench.compile(scaler_in_the_first_layer(Sketch()), *NPU)
    in_percent = MEANS * [1, 1, 100, 1, 1, 1]
    assert "from the input 'x'" in bench.run([{"x": in_percent[None]}], status=1)["error"]


def anomaly_score(s):
    """How far a sample lies from a plane. Ordinary ones are close to it, and an anomaly is no larger than they are."""
    x, plane = s.input("x", [1, 12]), np.linalg.qr(s.normal(12, 2))[0]
    residue = s.Sub(x, s.MatMul(s.MatMul(x, plane), plane.T))

    def sample(distance=0.1):
        return {"x": 4 * s.normal(1, 2) @ plane.T + distance * s.normal(1, 12)}

    return Case(s, s.ReduceMean(s.Mul(residue, residue), [1]), sample, lambda: sample(0.14))


@pytest.mark.parametrize("backend", ["htp", "sim"])
def test_a_result_beyond_the_calibrated_ones_is_right_or_refused(bench, backend):
    bench.compile(anomaly_score(Sketch()), *NPU)
    assert bench.errors("--backend", backend)[0] < 0.06
    assert "beyond the NPU's range" in bench.run([bench.sample(1.2)], "--backend", backend, status=1)["error"]


def test_a_rare_event_keeps_its_probability(bench):
    s = Sketch()
    bench.compile(
        Case(s, s.Sigmoid(s.dense(s.Relu(s.dense(s.input("x", [1, 8]), 16)), 2, bias=[-9.0, -8.0])), parts=columns),
        *NPU,
    )
    assert max(bench.errors()) < 0.06


def test_without_data_the_cpu_spares_columns_whose_weights_show_no_offset(bench):
    s = Sketch()
    weights = s.normal(32, 4)
    y = s.MatMul(s.input("x", [1, 32]), weights - weights.mean(0))
    bench.compile(Case(s, y, lambda: {"x": 290 + s.normal(1, 32)}), *CPU, data=False)
    assert bench.errors()[0] < 0.01


def test_what_the_model_cannot_tell_apart_is_not_refused(bench):
    s = Sketch()
    case = Case(s, s.dense(s.Tanh(s.input("x", [1, 64])), 8), lambda: {"x": 3 * s.normal(1, 64)})
    bench.compile(case, *NPU)
    case.test = lambda: {"x": 100 * s.normal(1, 64)}
    assert bench.errors()[0] < 0.02


def test_fp16_without_data_refuses_raw_units_and_overflow(bench):
    fp16 = *NPU, "--precision", "fp16"
    assert (
        "--calibrate" in bench.compile(scaler_in_the_first_layer(Sketch()), *fp16, data=False, status=1).json["error"]
    )
    bench.compile(one_probability(Sketch()), *fp16, data=False)
    assert bench.errors()[0] < 0.02
    assert "would clip it" in bench.run([{"x": 1e6 * MEANS[None]}], status=1)["error"]


def test_a_fitted_regression_keeps_its_fit(hexport, tmp_path):
    standard = np.random.default_rng(0).standard_normal((2000, 6))
    x, price = (MEANS + SPREADS * standard).astype("f"), 3e5 + 4e4 * (standard[:, :1] - standard[:, 2:3])
    np.savez(tmp_path / "houses.npz", x=x, y=price.astype("f"))
    np.save(tmp_path / "seen.npy", x[:64])
    np.save(tmp_path / "new.npy", x[-40:])
    hexport("fit", "houses.npz", "-o", "net.onnx", cwd=tmp_path)
    hexport("compile", "net.onnx", *NPU, "--calibrate", "seen.npy", "-o", "m.hxp", cwd=tmp_path)
    results = hexport("run", "m.hxp", "new.npy", "-o", "out", "--json", cwd=tmp_path).json["results"]
    predicted = np.concatenate([np.load(tmp_path / result["outputs"]["logits"]) for result in results])
    assert 1 - np.mean((predicted - price[-40:]) ** 2) / price[-40:].var() > 0.99
