"""The Python package: its jobs and its models."""

import logging
import os
import signal
import subprocess
import sys
import threading
import typing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import ExifTags, Image

import decoders
import embedding
import onnx_graphs
import references
from embedding import python
from interrupts import has_worker, interrupt
from onnx_graphs import node, noise


@pytest.fixture(scope="module")
def accumulator(hexport, hx, tmp_path_factory):
    return hx.Model(embedding.compile_accumulator(hexport, tmp_path_factory.mktemp("accumulator")))


def test_the_example_trains_compiles_verifies_and_runs(site, tmp_path):
    printed = python(site, embedding.EXAMPLES / "train_and_run.py", cwd=tmp_path).stdout
    assert float(printed.rpartition("right: ")[2].rstrip("%\n")) > 95


def test_the_search_example_finds_a_photo_and_its_patches(hx, site, tiny_checkpoint, photos, tmp_path):
    hx.compile(tiny_checkpoint, tmp_path / "m.hxp", target="cpu", size=(48, 32))
    Image.open(photos / "photo5.png").resize((160, 120)).save(tmp_path / "larger.jpg")
    search = embedding.EXAMPLES.parent / "search/search.py", tmp_path / "m.hxp", "--patch", "8"
    assert (
        python(site, *search, "similar", tmp_path / "larger.jpg", photos).stdout.splitlines()[0].endswith("photo5.png")
    )
    printed = python(
        site, *search, "match", tmp_path / "larger.jpg", photos / "photo5.png", tmp_path / "pairs.png"
    ).stdout
    assert printed == "24 of 24 patches match\n"
    assert Image.open(tmp_path / "pairs.png").size == (1280, 480)


def test_the_command_is_the_program(hx, site):
    assert python(site, "-m", "hexport", "--version").stdout == f"hexport {hx.__version__}\n"
    assert "see `hexport run --help`" in python(site, "-m", "hexport", "run", status=2).stderr


def test_every_form_of_a_photo_gives_transformers_logits(hx, classifier, photos, tmp_path):
    model, photo = hx.Model(classifier[1].read_bytes(), threads=1), photos / "photo0.png"
    logits = model.run(photo)["logits"]
    assert references.relative_error(logits, embedding.expected_logits(classifier[0], photo)) < 1e-4
    assert min(vars(model.timings).values()) > 0

    image, tags = Image.open(photo), Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    image.transpose(Image.Transpose.ROTATE_90).convert("RGBA").save(tmp_path / "sideways.png", exif=tags)
    strided = np.asarray(image)[..., ::-1].copy()[..., ::-1]  # As OpenCV's BGR is turned round.
    for form in [str(photo), photo.read_bytes(), image, strided, Image.open(tmp_path / "sideways.png")]:
        assert np.array_equal(model.run(form)["logits"], logits), type(form)

    grey = image.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert np.array_equal(model.run(deep)["logits"], model.run(grey)["logits"])


def test_a_frame_gives_what_the_command_gives(hexport, hx, classifier, tmp_path):
    model, pixels = hx.Model(classifier[1]), embedding.nv12_frame(0, 64, 48)
    expected = embedding.streamed_logits(hexport, classifier[1], pixels, tmp_path, "--colours=bt709-full")
    padded = np.pad(pixels, [(0, 0), (0, 8)])
    assert np.array_equal(model.run(hx.Nv12(padded, 64, 48, "bt709-full", stride=72))["logits"], expected)
    with pytest.raises(hx.UsageError, match="takes 4608 bytes"):
        model.run(hx.Nv12(pixels[1:], 64, 48))


def test_a_model_describes_itself_until_and_after_it_is_closed(hx, classifier):
    with hx.Model(classifier[1], entry=(64, 32)) as model:
        assert model.run(noise(3, 32, 64))["logits"].shape == (1, 7)
    assert (model.target, model.backend, model.image_size, model.labels) == ("cpu", "cpu", (64, 32), list("abcdefg"))
    assert model.inputs == {"pixel_values": hx.Port(np.dtype(np.float32), (1, 3, 32, 64))}
    with pytest.raises(hx.UsageError, match="closed"):
        model.run(noise(3, 32, 64))


def test_arrays_are_converted_and_may_hold_several_samples(accumulator):
    state, steps = noise(3, 5).T.astype(">f8"), np.arange(15).reshape(5, 3)
    outputs = accumulator.run({"steps": steps, "state": state})
    assert np.allclose(outputs["total"], state + steps) and np.array_equal(outputs["doubled"], 2 * outputs["total"])
    assert accumulator.run({"state": [1, 2, 3], "steps": [[1, 1, 1]]})["total"].tolist() == [[2, 3, 4]]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (np.zeros(3), r"inputs are \['state', 'steps'\]"),
        ({"state": np.zeros(4), "steps": [1, 2, 3]}, r"float32\[1, 3\], not float64\[4\]"),
        ({"state": np.zeros(3), "steps": [1.5, 2, 3]}, r"int32\[1, 3\], not float64"),
        ({"state": np.zeros(3), "steps": [2**40, 2, 3]}, "cannot hold"),
        ({"state": np.zeros((2, 3)), "steps": [1, 2, 3]}, "different numbers of samples"),
        (Image.new("RGB", (8, 8)), "no preprocessing"),
    ],
)
def test_inputs_that_do_not_fit_are_value_errors(accumulator, inputs, message):
    with pytest.raises(ValueError, match=message):
        accumulator.run(inputs)


def test_bad_files_and_arguments_raise(hx, classifier, tmp_path):
    with pytest.raises(hx.Error, match="No such file") as raised:
        hx.Model(tmp_path / os.fsdecode(b"not\xffutf8.hxp"))
    assert not isinstance(raised.value, hx.UsageError)
    with pytest.raises(hx.UsageError, match="null character"):
        hx.Model(f"{classifier[1]}\0.old")
    with pytest.raises(hx.Error, match="no use for --performance balanced --plain-buffers"):
        hx.Model(classifier[1], npu_settings={"performance": "balanced", "plain_buffers": True})
    with pytest.raises(TypeError, match="'thread'"):
        hx.Model(classifier[1], thread=1)
    with pytest.raises(hx.Error, match="the image in memory"):
        hx.Model(classifier[1]).run(b"no photo")


def test_other_threads_go_on_during_a_run(hx, classifier):
    """With so long a switch interval, the GIL changes hands only where its holder lets go."""
    native, (x, y) = hx.Model(classifier[1])._native, (np.zeros(size, np.uint8) for size in (12288, 28))
    go, seen, interval = threading.Event(), [], sys.getswitchinterval()
    other = threading.Thread(target=lambda: go.wait() and seen.append(True))
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(native.run([x], [y]) or seen for _ in range(100_000))
    finally:
        sys.setswitchinterval(interval)


def test_threads_may_share_a_model(accumulator):
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda i: accumulator.run({"state": [i] * 3, "steps": [1] * 3})["total"][0, 0], range(400))
    assert list(totals) == list(range(1, 401))


def test_it_compiles_for_the_npu_from_pil_images_and_runs_on_the_emulator(hx, sdk, classifier, photos, tmp_path):
    images, bundle = [Image.open(photo) for photo in sorted(photos.iterdir())], tmp_path / "npu.hxp"
    report = hx.compile(classifier[0], bundle, target="iq-9075", precision="w8a16", calibrate=iter(images), emulate=0)
    assert report["estimate"]["microseconds"] > 0
    model = hx.Model(bundle)
    expected = embedding.expected_logits(classifier[0], photos / "photo0.png")
    assert (model.backend, model.emulated) == ("htp", True)
    assert references.cosines(model.run(images[0])["logits"], expected) > 0.99
    with pytest.raises(hx.Error) as missed:
        hx.verify(bundle, images[:2], against=classifier[0], min_cosine=1)
    assert 0.99 < missed.value.report["cosines"][0]["cosine"] < 1


def test_the_simulator_gives_what_the_command_gives(hexport, hx, sdk, classifier, photos, tmp_path):
    bundle, photo = tmp_path / "npu.hxp", photos / "photo0.png"
    hx.compile(classifier[0], bundle, target="iq-9075", precision="w8a16", calibrate=photos, emulate=0)
    hexport("run", bundle, photo, "--backend", "sim", "-o", tmp_path)
    model = hx.Model(bundle, backend="sim")
    assert (model.backend, model.emulated) == ("sim", False)
    assert np.array_equal(model.run(photo)["logits"], np.load(tmp_path / "photo0/logits.npy"))
    with pytest.raises(hx.Error, match="cannot run with --backend sim"):
        hx.Model(classifier[1], backend="sim")
    with pytest.raises(hx.UsageError, match="auto, cpu, htp or sim"):
        hx.Model(bundle, backend="gpu")


@pytest.mark.parametrize("backend", ["sim", "htp"])
def test_a_chat_runs_on_a_host_with_any_variants(hexport, hx, sdk, talker, tmp_path, backend):
    (text := tmp_path / "text.txt").write_text(decoders.made_up_text())
    options = {"context": 32, "variants": [1, 8], "max_kl": 1, "emulate": 0}
    hx.compile(talker.checkpoint, tmp_path / "m.hxp", target="iq-9075", calibrate=text, **options)
    flags = "--backend", backend, "--raw", "--prompt", "sunt", "--temperature", 0, "--max-tokens", 4, "--json"
    expected = hexport("generate", tmp_path / "m.hxp", *flags).json["text"]
    assert "".join(hx.generate(tmp_path / "m.hxp", "sunt", raw=True, max_tokens=4, backend=backend)) == expected


def test_data_in_memory_gives_the_bundle_that_its_files_give(hexport, hx, classifier, photos, tmp_path, monkeypatch):
    samples = noise(8, 3, 32, 32)
    np.save(tmp_path / "samples.npy", samples)
    monkeypatch.setattr(subprocess, "Popen", None)

    def refilled():
        buffer = np.empty((3, 32, 32), ">f8")
        for sample in samples:
            buffer[:] = sample
            yield buffer

    def bundle_of(data):
        hx.compile(classifier[0], tmp_path / "m.hxp", target="cpu", size=32, calibrate=data)
        return (tmp_path / "m.hxp").read_bytes()

    expected = bundle_of(tmp_path / "samples.npy")
    for data in (samples, [{"pixel_values": sample} for sample in samples], refilled()):
        assert bundle_of(data) == expected
    first, *rest = sorted(photos.iterdir())
    assert bundle_of([first, *map(Image.open, rest)]) == bundle_of(photos)


def test_check_lists_the_obstacles_that_compile_raises(hx, tmp_path):
    model = onnx_graphs.save(tmp_path, onnx_graphs.graph([node("Det", "x")], {"x": ["n", 2]}))
    obstacles = hx.check(model, target="cpu", shape={"x": (3, 2)})["obstacles"]
    assert [obstacle["op"] for obstacle in obstacles] == ["Det"]
    with pytest.raises(hx.Error, match="Det") as raised:
        hx.compile(model, tmp_path / "m.hxp", target="cpu", shape={"n": 3})
    assert raised.value.report["obstacles"] == obstacles
    with pytest.raises(hx.UsageError, match="--fast"):
        hx.check(model, fast=True)


def test_paths_stay_paths_and_warnings_are_logged(hx, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    np.savez("--help.npz", x=noise(20, 2), y=np.arange(20.0) % 2)
    report = hx.fit("--help.npz", "[a, b] $HOME.onnx", hidden=[], epochs=1)
    assert report["widths"] == [2, 1] and (tmp_path / "[a, b] $HOME.onnx").is_file()
    assert [record.levelno for record in caplog.records if "classes" in record.message] == [logging.WARNING]


def test_classes_keep_their_names(hx, tmp_path):
    data, path = (noise(20, 2), np.arange(20) % 2), tmp_path / "net.onnx"
    assert hx.fit(data, path, labels=["-1", "café crème"], epochs=1)["labels"] == ["-1", "café crème"]
    with pytest.raises(hx.UsageError, match="comma"):
        hx.fit(data, path, labels=["tench, Tinca tinca", "goldfish"])


def test_an_interrupted_job_ends_and_leaves_nothing(hx, tmp_path, caplog):
    caplog.set_level(logging.INFO, "hexport")
    # Python's own handler, as a shell's background job ignores the signal itself.
    caplog.handler.addFilter(press := lambda _: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        hx.fit((noise(999, 99), noise(999)), tmp_path / "net.onnx", epochs=1_000_000)
    caplog.handler.removeFilter(press)
    assert not list(tmp_path.iterdir())


def test_ctrl_c_ends_a_compile_and_its_worker(site, sdk, classifier, photos, tmp_path):
    job = f"hexport.compile('{classifier[0]}', '{tmp_path}/m.hxp', target='iq-9075', calibrate='{photos}')"
    command = "-c", f"import hexport; {job}"
    for sends in (os.kill, os.killpg):  # A notebook signals its kernel alone.
        interrupt(
            *command, program=sys.executable, when=has_worker, sent=signal.SIGINT, by=sends, env={"PYTHONPATH": site}
        )
        assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["check", "compile", "verify", "fit"])
def test_each_typed_option_is_a_flag(hexport, hx, command):
    usage = hexport(command, "--help").stdout.replace(",", " ").split()
    options = typing.get_args(getattr(hx, command).__annotations__["options"])[0].__optional_keys__
    assert {"--" + name.replace("_", "-") for name in options} <= set(usage)
