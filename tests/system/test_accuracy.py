"""Whole models, calibrated on the calibration photos and measured on the evaluation photos.

These give the figures of docs/reference/quantization.md: run `scripts/test --long -k accuracy`. The float model is
hexport's own f32, which test_checkpoints.py holds to Transformers.
"""

import functools

import huggingface_hub
import numpy as np
import pytest
import transformers

import references
from onnx_graphs import runtime_outputs
from standin import save_standin

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("sdk")]
DINOV2 = "facebook/dinov2-small"
REGISTERS = "facebook/dinov2-with-registers-small"
VIT = "google/vit-base-patch16-224"
LAYERS = ("--layers", "2,5,8,11")


@pytest.fixture(scope="module")
def compiled(hexport, calibration_photos, tmp_path_factory):
    @functools.cache
    def run(model, *flags, target="iq-9075", data=(calibration_photos,)):
        bundle = tmp_path_factory.mktemp("bundle") / "m.hxp"
        common = ["--target", target, "--calibrate", *data, "--emulate", 0, "-o", bundle, "--json"]
        summary = hexport("compile", model, *common, *flags).json
        entry = summary["entries"][0]
        print(f"\n{model} {' '.join(flags)}: {entry['precision']}; {entry['in_8_bits']}; {entry['rewrites']}")
        print(f"  {entry['formulation']}; {summary.get('estimate')}")
        return bundle, summary

    return run


@pytest.fixture
def measure(hexport):
    def run(bundle, model, photos, backend):
        found = hexport("verify", bundle, "--against", model, *photos, "--backend", backend, "--json").json
        figures = ", ".join(f"{each['output']} {each['part']} {each['cosine']:.5f}" for each in found["cosines"])
        print(f"  {backend} on {len(photos)}: {figures}; top-1 {found.get('top1_agreement')}")
        return found

    return run


def cosines(found):
    return [each["cosine"] for each in found["cosines"]]


@pytest.fixture
def emulate(measure, evaluation_photos):
    """Runs 8 photos on the emulator, and holds the simulator's error to within a quarter of the emulator's.

    The kernels' roundings that it does not model come to about 1e-5, a two-hundredth of what the gate allows.
    """

    def run(bundle, model, photos=evaluation_photos[::32]):
        emulated, simulated = (measure(bundle, model, photos, backend) for backend in ("htp", "sim"))
        assert [1 - c for c in cosines(simulated)] == pytest.approx(
            [1 - c for c in cosines(emulated)], rel=0.25, abs=1e-5
        )
        return emulated

    return run


@pytest.mark.parametrize(
    ("name", "flags", "bar"),
    [
        pytest.param(DINOV2, ("--precision", "w8a16", *LAYERS), 0.999, id="dinov2-w8a16"),
        pytest.param(REGISTERS, ("--precision", "w8a16", *LAYERS), 0.998, id="registers-w8a16"),
        pytest.param("outliers", ("--precision", "w8a16", *LAYERS), 0.998, id="outliers-w8a16"),
        pytest.param("outliers", ("--precision", "fp16", *LAYERS), 0.998, id="outliers-fp16"),
        pytest.param(DINOV2, ("--precision", "w8a8"), 0.95, id="dinov2-w8a8"),
    ],
)
def test_features_on_the_npu(compiled, measure, emulate, evaluation_photos, tmp_path, name, flags, bar):
    model = save_standin(tmp_path, outliers=True) if name == "outliers" else name
    bundle, _ = compiled(model, *flags)
    assert min(cosines(measure(bundle, model, evaluation_photos, "sim"))) >= bar
    assert min(cosines(emulate(bundle, model))) >= bar


@pytest.mark.parametrize(
    ("name", "flags", "microseconds", "bar"),
    [
        pytest.param(DINOV2, (), 2250, 0.998, id="dinov2"),
        pytest.param(DINOV2, ("--min-cosine", "0.99"), 1800, 0.99, id="dinov2-loose"),
        pytest.param("standin", (), 1950, 0.998, id="standin"),
        pytest.param("outliers", (), 2000, 0.998, id="outliers"),
    ],
)
def test_auto(compiled, measure, emulate, evaluation_photos, tmp_path, name, flags, microseconds, bar):
    model = name if name == DINOV2 else save_standin(tmp_path, outliers=name == "outliers")
    bundle, summary = compiled(model, *flags)
    assert (summary["estimate"]["microseconds"] <= microseconds, summary["estimate"]["uncosted"]) == (True, 0)
    assert min(cosines(measure(bundle, model, evaluation_photos, "sim"))) >= bar
    assert min(cosines(emulate(bundle, model))) >= bar


def test_a_batch_costs_no_more_than_its_frames(compiled, measure, evaluation_photos):
    bundle, summary = compiled(DINOV2, "--batch", "4")
    assert summary["estimate"]["microseconds"] <= 4.2 * compiled(DINOV2)[1]["estimate"]["microseconds"]
    assert min(cosines(measure(bundle, DINOV2, evaluation_photos[::50], "htp"))) >= 0.998


def test_a_classifier_by_default(compiled, measure, evaluation_photos):
    bundle, summary = compiled(VIT)
    assert summary["estimate"]["microseconds"] <= 3900
    assert measure(bundle, VIT, evaluation_photos, "sim")["top1_agreement"] >= 0.98


@pytest.mark.parametrize(
    ("blocks", "flags", "microseconds", "bar"),
    [
        pytest.param(1, ("--min-cosine", "0.99"), 7000, 0.99, id="one-block"),
        pytest.param(12, (), 80_000, 0.998, id="default"),
        pytest.param(12, ("--min-cosine", "0.99"), 76_000, 0.99, id="loose"),
    ],
)
def test_whole_frames(
    compiled,
    measure,
    emulate,
    standin,
    calibration_photos,
    evaluation_photos,
    tmp_path,
    blocks,
    flags,
    microseconds,
    bar,
):
    model = references.save_cut(standin, tmp_path, blocks)
    data = tuple(sorted(calibration_photos.iterdir())[::8])
    bundle, summary = compiled(model, *flags, "--size", "1280x720", data=data)
    photos = evaluation_photos[::32]
    found = emulate(bundle, model, photos[:1]) if blocks == 1 else measure(bundle, model, photos, "sim")
    assert min(cosines(found)) >= bar
    assert summary["estimate"]["microseconds"] <= microseconds


def test_features_on_the_cpu(compiled, measure, evaluation_photos):
    bundle, _ = compiled(DINOV2, *LAYERS, target="cpu")
    found = measure(bundle, DINOV2, evaluation_photos, "cpu")
    print(f"  first percentile of the patches: {found['cosines'][1]['first_percentile']:.5f}")
    assert min(cosines(found)) >= 0.997
    assert found["cosines"][1]["first_percentile"] >= 0.98


@pytest.mark.parametrize(
    ("model", "precision", "bar"),
    [
        pytest.param(VIT, "w8a8", 0.92, id="vit-w8a8"),
        pytest.param(VIT, "w8a16", 0.99, id="vit-w8a16"),
        pytest.param("timm/resnet18.a1_in1k", "w8a8", 0.96, id="resnet18-w8a8"),
    ],
)
def test_classifiers(compiled, measure, emulate, evaluation_photos, model, precision, bar):
    bundle, summary = compiled(model, "--precision", precision)
    assert measure(bundle, model, evaluation_photos, "sim")["top1_agreement"] >= bar
    assert emulate(bundle, model)["top1_agreement"] >= 7 / 8
    assert model == VIT or summary["estimate"]["microseconds"] <= 377


def test_a_text_encoder_calibrated_without_padding(hexport, shared, tmp_path):
    model = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")

    def save(name, words_each):
        words = (shared / f"data/wikitext-2/{name}.txt").read_text().split()
        texts = [" ".join(words[300 * index :][: words_each(index)]) for index in range(48)]
        tokens = tokenizer(texts, max_length=128, truncation=True, padding="max_length", return_tensors="np")
        np.savez(tmp_path / name, **tokens)
        return dict(tokens)

    assert save("calibration", lambda _: 200)["attention_mask"].all()
    queries = save("evaluation", lambda index: 2 + index % 12)
    flags = "--target", "iq-9075", "--shape", "sequence_length=128", "--calibrate", "calibration.npz", "--json"
    summary = hexport("compile", model, *flags, "-o", "m.hxp", cwd=tmp_path).json
    results = hexport("run", "m.hxp", "evaluation.npz", "-o", "out", "--json", cwd=tmp_path).json["results"]
    actual = np.concatenate([np.load(tmp_path / result["outputs"]["last_hidden_state"]) for result in results])
    expected, real = runtime_outputs(model, queries)["last_hidden_state"], queries["attention_mask"] == 1
    cosine = references.cosines(actual[real], expected[real]).mean()
    print(f"\nMiniLM in {summary['precision']}: {cosine:.5f} on padded queries, emulated")
    assert cosine >= 0.998
