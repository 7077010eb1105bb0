"""The C interface: models, training and the toolkit."""

import re

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional

import embedding
import onnx_graphs
import references
import task_models
from c_api import BUFFER_TOO_SMALL, FAILED, HEADER, INVALID_ARGUMENT, NULL, call, ffi, handle, lib, result, sized
from onnx_graphs import noise


def load(bundle, **options):
    return handle("Model", "model_load", bytes(bundle), sized("HexportLoadOptions", **options))


def logits_of(model, **image):
    logits = np.zeros((1, 7), np.float32)
    call("model_set_image", model, sized("HexportImage", **image))
    call("model_bind_output", model, b"logits", logits, logits.nbytes)
    call("model_run", model)
    return logits


def array(values):
    shape, kind = ffi.new("int64_t[]", values.shape), {"float32": lib().HEXPORT_F32, "int64": lib().HEXPORT_I64}
    fields = kind[values.dtype.name], values.ndim, shape, ffi.from_buffer(values), values.nbytes
    return ffi.gc(ffi.new("HexportArray*", fields), lambda _: fields)


@pytest.fixture(scope="module")
def accumulator(hexport, tmp_path_factory):
    return embedding.compile_accumulator(hexport, tmp_path_factory.mktemp("accumulator"))


def test_a_model_describes_itself(classifier):
    model = load(classifier[1], entry=b"64x32")
    info = result("HexportModelInfo*", "model_info", model)
    ports = [*info.inputs[0 : info.input_count], *info.outputs[0 : info.output_count]]
    assert [(ffi.string(port.name), port.dtype, list(port.shape[0 : port.rank]), port.bytes) for port in ports] == [
        (b"pixel_values", lib().HEXPORT_F32, [1, 3, 32, 64], 24576),
        (b"logits", lib().HEXPORT_F32, [1, 7], 28),
    ]
    assert b"".join(map(ffi.string, info.labels[0 : info.label_count])) == b"abcdefg"
    assert (ffi.string(info.target), info.backend, info.image_width, info.image_height) == (b"cpu", 0, 64, 32)


def test_a_photo_gives_transformers_logits_from_a_file_from_memory_and_as_padded_pixels(classifier, photos):
    model, photo = load(classifier[1]), photos / "photo0.png"
    timings = result("HexportTimings*", "model_timings", model)
    assert (timings.load_ms > 0, timings.preprocess_ms, timings.run_ms) == (True, 0, 0)
    logits = logits_of(model, path=bytes(photo))
    assert references.relative_error(logits, embedding.expected_logits(classifier[0], photo)) < 1e-4
    assert min(timings.preprocess_ms, timings.run_ms) > 0

    file = np.fromfile(photo, np.uint8)
    assert np.array_equal(logits_of(model, data=file, bytes=file.size), logits)
    padded = np.pad(np.asarray(Image.open(photo)), [(0, 0), (0, 5), (0, 0)])
    frame = {"format": lib().HEXPORT_IMAGE_RGB, "width": 80, "height": 60, "stride": 85 * 3, "data": padded}
    assert np.array_equal(logits_of(model, **frame, bytes=padded.size), logits)
    call("model_set_image", model, sized("HexportImage", **frame, bytes=padded.size - 1), status=BUFFER_TOO_SMALL)


@pytest.mark.parametrize(("colours", "flags"), [(0, []), (1, ["--colours=bt709"]), (2, ["--colours=bt601-full"])])
def test_a_frame_gives_what_the_command_gives(hexport, classifier, tmp_path, colours, flags):
    pixels = embedding.nv12_frame(0, 64, 48)
    frame = {"format": lib().HEXPORT_IMAGE_NV12, "width": 64, "height": 48, "data": pixels, "bytes": pixels.size}
    expected = embedding.streamed_logits(hexport, classifier[1], pixels, tmp_path, *flags)
    assert np.array_equal(logits_of(load(classifier[1]), **frame, colours=colours), expected)


@pytest.mark.parametrize("misalignment", [0, 1])
def test_bound_buffers_carry_a_state_from_run_to_run(accumulator, misalignment):
    file = np.fromfile(accumulator, np.uint8)
    room = np.empty(file.size + 65, np.uint8)
    memory = room[-room.ctypes.data % 64 + misalignment :][: file.size]
    memory[:] = file
    model = handle("Model", "model_load_memory", memory, memory.size, NULL)
    state, steps = np.zeros(3, np.float32), np.array([1, 2, 3], np.int32)
    call("model_bind_input", model, b"state", state, 12)
    assert "'steps' has not been given" in call("model_run", model, status=INVALID_ARGUMENT)
    call("model_bind_input", model, b"steps", steps, 12)
    call("model_bind_output", model, b"total", state, 12)
    for _ in range(4):
        call("model_run", model)
    assert state.tolist() == [4, 8, 12]
    call("model_unbind", model)
    call("model_run", model, status=INVALID_ARGUMENT)


def test_buffers_of_the_wrong_size_or_name_are_refused(accumulator, photos):
    model, buffer = load(accumulator), np.zeros(24, np.uint8)
    assert "takes 12 bytes" in call("model_bind_input", model, b"state", buffer, 11, status=BUFFER_TOO_SMALL)
    assert "takes 12 bytes" in call("model_bind_output", model, b"total", buffer, 11, status=BUFFER_TOO_SMALL)
    assert "is f32[1x3]" in call("model_bind_input", model, b"state", buffer, 24, status=INVALID_ARGUMENT)
    assert "from total, doubled" in call("model_bind_output", model, b"state", buffer, 12, status=INVALID_ARGUMENT)
    photo = sized("HexportImage", path=bytes(photos / "photo0.png"))
    assert "give it arrays" in call("model_set_image", model, photo, status=INVALID_ARGUMENT)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ({"struct_size": 0}, INVALID_ARGUMENT, "set it to the struct's sizeof"),
        ({"threads": 257}, INVALID_ARGUMENT, "from 0 to 256"),
        ({"entry": b"9x9"}, INVALID_ARGUMENT, "choose from 32x32, 64x32"),
        ({"npu_settings": [b"speed=1"]}, INVALID_ARGUMENT, "choose from performance="),
        ({"npu_settings": [b"performance=fast"]}, INVALID_ARGUMENT, "balanced"),
        ({"plugins": [b"missing.so"]}, FAILED, "cannot load the plug-in missing.so"),
    ],
)
def test_a_failed_load_says_why_and_gives_no_handle(classifier, options, status, message):
    place = ffi.new("HexportModel**", ffi.cast("HexportModel*", 1))
    options = sized("HexportLoadOptions", **options)
    assert message in call("model_load", bytes(classifier[1]), options, place, status=status)
    assert place[0] == NULL


def test_a_bundle_that_is_cut_short_is_refused(accumulator):
    file = np.fromfile(accumulator, np.uint8)
    for size in (0, 63, file.size - 1):
        call("model_load_memory", file, size, NULL, ffi.new("HexportModel**"), status=FAILED)


def test_structs_of_older_and_newer_headers_are_understood(classifier):
    older = sized("HexportLoadOptions", struct_size=ffi.offsetof("HexportLoadOptions", "entry"), entry=b"never read")
    handle("Model", "model_load", bytes(classifier[1]), older)
    newer = np.zeros(ffi.sizeof("HexportLoadOptions") // 8 + 1, np.uint64)
    newer[0] = newer.nbytes
    handle("Model", "model_load", bytes(classifier[1]), newer)
    newer[-1] = 1
    refusal = call("model_load", bytes(classifier[1]), newer, ffi.new("HexportModel**"), status=INVALID_ARGUMENT)
    assert "install a newer library" in refusal


def test_every_pointer_that_is_needed_is_refused_as_null(hexport, classifier, talker, photos, tmp_path):
    class Optional:
        def __init__(self, value):
            self.value = value

    def place(kind):
        return ffi.new(kind + "*")

    model, file = load(classifier[1]), np.fromfile(classifier[1], np.uint8)
    x, y, q, sums = noise(3072), noise(3072, seed=1), np.zeros(4, np.int8), np.zeros(4, np.int32)
    dense = handle("Dense", "dense_create", x, NULL, 2, 2, 0)
    examples, classes = array(noise(4, 2)), array(np.array([0, 1, 0, 1]))
    chat, language_file = handle("Chat", "chat_load", bytes(talker.bundle), NULL), np.fromfile(talker.bundle, np.uint8)
    task_models.save_encoder("bert", tmp_path / "bert")
    hexport("compile", tmp_path / "bert", "--target", "cpu", "--precision", "f32", "-o", tmp_path / "bert.hxp")
    encoder, options = load(tmp_path / "bert.hxp"), Optional(NULL)
    image = sized("HexportImage", path=bytes(photos / "photo0.png"))
    images = ffi.new("HexportImage*[]", [image])
    calls = {
        "model_load": [bytes(classifier[1]), options, place("HexportModel*")],
        "model_load_memory": [file, file.size, options, place("HexportModel*")],
        "model_info": [model, place("HexportModelInfo*")],
        "model_unbind": [model],
        "model_bind_input": [model, b"pixel_values", x, x.nbytes],
        "model_bind_output": [model, b"logits", y, y.nbytes],
        "model_set_image": [model, image],
        "model_set_images": [model, images, 1],
        "model_run": [model],
        "model_result": [model, b"logits", place("HexportPort*")],
        "model_predict": [model, image, options, place("HexportPrediction*")],
        "model_embed_text": [encoder, b"a", place("HexportPrediction*")],
        "model_timings": [model, place("HexportTimings*")],
        "chat_load": [bytes(talker.bundle), options, place("HexportChat*")],
        "chat_load_memory": [language_file, language_file.size, options, place("HexportChat*")],
        "chat_info": [chat, place("HexportChatInfo*")],
        "chat_start": [chat, options],
        "chat_generate": [chat, sized("HexportMessage", text=b"a", max_tokens=1), Optional(NULL)],
        "chat_attach_lora": [chat, b"mine", bytes(talker.adapter), Optional(NULL)],
        "chat_use_lora": [chat, Optional(NULL), 1.0],
        "fit": [examples, classes, options, bytes(tmp_path / "net.onnx"), Optional(NULL)],
        "calibrate": [x, 4, 0, place("HexportQuantization")],
        "quantize": [x, 4, (1, 0), q],
        "dequantize": [q, 4, (1, 0), y],
        "gemm": [2, 2, 2, q, 0, q, 0, sums],
        "activate": [0, x, 4, y],
        "softmax": [x, 2, 2, y],
        "dense_create": [x, Optional(NULL), 2, 2, 0, place("HexportDense*")],
        "dense_run": [dense, x, 2, y, 2],
        "dense_size": [[dense], 1, place("HexportModelSize")],
    }
    assert set(calls) == set(re.findall(r"HexportStatus\s+hexport_(\w+)", HEADER))
    for name, given in calls.items():
        arguments = [each.value if isinstance(each, Optional) else each for each in given]
        call(name, *arguments)
        for index, each in enumerate(given):
            if not isinstance(each, Optional | int | float | tuple):
                nulled = [*arguments[:index], NULL, *arguments[index + 1 :]]
                assert "is NULL" in call(name, *nulled, status=INVALID_ARGUMENT), (name, index)
    for name in re.findall(r"hexport_\w+_free", HEADER):
        getattr(lib(), name)(NULL)


def test_fit_writes_the_commands_network(hexport, tmp_path):
    x = noise(300, 4)
    y = (x[:, 0] > x[:, 1]).astype(np.int64)
    np.savez(tmp_path / "data.npz", x=x, y=y)
    flags = "--hidden=8,4", "--epochs=9", "--batch-size=16", "--learning-rate=0.02", "--weight-decay=0", "--seed=3"
    report = hexport("fit", tmp_path / "data.npz", "-o", tmp_path / "command.onnx", *flags, "--json").json
    options = {"epochs": 9, "batch_size": 16, "learning_rate": 0.02, "weight_decay": -1, "seed": 3}
    options = sized("HexportFitOptions", hidden=ffi.new("size_t[]", [8, 4, 0]), **options)
    kept = result("HexportEpoch", "fit", array(x), array(y), options, bytes(tmp_path / "library.onnx"))
    assert (kept.number, kept.epochs, kept.validation_loss) == (report["epoch"], 9, report["validation"]["loss"])
    assert (tmp_path / "library.onnx").read_bytes() == (tmp_path / "command.onnx").read_bytes()
    logits = onnx_graphs.runtime_outputs(tmp_path / "library.onnx", {"input": x})["logits"]
    assert np.mean(logits.argmax(1) == y) > 0.95


def test_fit_stops_when_asked_and_writes_nothing_when_it_fails(tmp_path):
    x, y, path, seen = array(noise(20, 2)), array(noise(20)), tmp_path / "net.onnx", []
    stop = ffi.callback("int(HexportEpoch*, void*)", lambda epoch, _: seen.append(epoch.number) or epoch.number == 2)
    kept = result("HexportEpoch", "fit", x, y, sized("HexportFitOptions", on_epoch=stop, validation=-1), bytes(path))
    assert (seen, kept.number, np.isnan(kept.validation_loss)) == ([1, 2], 2, True)
    path.unlink()
    call("fit", x, array(noise(19)), NULL, bytes(path), NULL, status=FAILED)
    x.bytes -= 1
    assert "'x' takes 160 bytes" in call("fit", x, y, NULL, bytes(path), NULL, status=BUFFER_TOO_SMALL)
    assert not list(tmp_path.iterdir())


def test_fit_replaces_only_its_own_network(tmp_path):
    x, y, path = array(noise(20, 2)), array(noise(20)), tmp_path / "model.onnx"
    for _ in range(2):
        call("fit", x, y, sized("HexportFitOptions", epochs=1), bytes(path), NULL)
    mine = onnx_graphs.save(tmp_path, onnx_graphs.graph([onnx_graphs.node("Neg", "x")], {"x": [2]})).read_bytes()
    assert "would be overwritten" in call("fit", x, y, NULL, bytes(path), NULL, status=FAILED)
    assert path.read_bytes() == mine


@pytest.mark.parametrize("symmetric", [False, True])
def test_codes_follow_the_formula_and_zero_is_exact(symmetric):
    x = np.append(noise(1002) + 1, np.float32(0))
    quantization = result("HexportQuantization", "calibrate", x, x.size, symmetric)
    scale, zero_point = np.float32(quantization.scale), quantization.zero_point
    assert scale == pytest.approx(np.abs(x).max() / 127 if symmetric else np.ptp(x) / 255)
    q, restored = np.empty(x.size, np.int8), np.empty_like(x)
    call("quantize", x, x.size, quantization, q)
    call("dequantize", q, x.size, quantization, restored)
    assert np.array_equal(q, np.clip(np.rint(x / scale) + zero_point, -128, 127))
    assert np.array_equal(restored, (q.astype(np.float32) - zero_point) * scale)
    assert restored[-1] == 0
    for bad in [(0, 0), (np.nan, 0), (1, 128)]:
        call("quantize", x, x.size, bad, q, status=INVALID_ARGUMENT)


def test_the_gemm_is_exact_and_refuses_a_depth_that_could_overflow():
    random = np.random.default_rng(0)
    a, b, c = *(random.integers(-128, 128, size, np.int8) for size in [(9, 700), (700, 70)]), np.empty((9, 70), "i4")
    call("gemm", 9, 70, 700, a, -128, b, 127, c)
    assert np.array_equal(c, (a.astype(int) + 128) @ (b.astype(int) - 127))
    assert "to 32768" in call("gemm", 1, 1, 32769, a, 0, b, 0, c, status=INVALID_ARGUMENT)


def test_activations_are_pytorchs():
    expected = {name: getattr(functional, name.lower()) for name in ("RELU", "GELU", "SILU", "SIGMOID", "RELU6")}
    expected |= {"IDENTITY": torch.clone, "TANH": torch.tanh, "HARD_SWISH": functional.hardswish}
    expected["GELU_TANH"] = lambda x: functional.gelu(x, approximate="tanh")
    x, y = 4 * noise(5, 21), np.empty((5, 21), np.float32)
    for name, function in expected.items():
        call("activate", getattr(lib(), "HEXPORT_" + name), x, x.size, y)
        np.testing.assert_allclose(y, function(torch.from_numpy(x)), atol=1e-5, err_msg=name)
    call("activate", len(expected), x, x.size, y, status=INVALID_ARGUMENT)
    call("softmax", x, 5, 21, y)
    np.testing.assert_allclose(y, torch.from_numpy(x).softmax(1), atol=1e-6)


def test_dense_layers_stay_near_the_float_ones_at_a_quarter_of_their_size():
    weights, bias, x, y = noise(256, 784), noise(256), noise(3, 784), np.empty((3, 256), np.float32)
    hidden = handle("Dense", "dense_create", weights, bias, 784, 256, lib().HEXPORT_RELU)
    call("dense_run", hidden, x, x.size, y, y.size)
    assert references.relative_error(y, np.maximum(x @ weights.T + bias, 0)) < 0.02
    call("dense_run", hidden, x, x.size, y, y.size - 1, status=BUFFER_TOO_SMALL)
    assert "not rows of 784" in call("dense_run", hidden, x, x.size - 1, y, y.size, status=INVALID_ARGUMENT)

    last = handle("Dense", "dense_create", weights, bias, 256, 10, 0)
    size = result("HexportModelSize", "dense_size", [hidden, last], 2)
    assert (size.parameters, size.float_bytes) == (203530, 4 * 203530)
    assert 3.8 < size.float_bytes / size.int8_bytes < 4
