"""Past each limit of docs/reference/limits.md, the program refuses by name, in little memory and time."""

import io
import json
import resource
import struct
import zipfile
import zlib

import numpy as np
import pytest
from onnx import TensorProto, helper
from PIL import Image

import decoders
from onnx_graphs import graph, node, port, save

MEMORY_BYTES, CPU_SECONDS = (
    512 << 20,
    10,
)  # Each of these files would take far more of one, if it were taken at its word.


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


@pytest.fixture
def refusal(hexport):
    return lambda *arguments, status=1: hexport(*arguments, status=status, preexec_fn=cap).stderr


@pytest.fixture(scope="module")
def decoder(hexport, tmp_path_factory):
    """A folder with a checkpoint, and its bundle as m.hxp."""
    folder = decoders.save_decoder("llama", tmp_path_factory.mktemp("decoder"))
    hexport("compile", folder, "--target", "cpu", "--precision", "f32", "--context", 64, "-o", folder / "m.hxp")
    return folder


def sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)
    return path


def png(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(1000))) + chunk(b"IEND", b"")


def jpeg(width=16, height=16, more_scans=0):
    Image.new("L", (16, 16)).save(file := io.BytesIO(), "JPEG", progressive=True)
    data = file.getvalue()
    size = data.index(b"\xff\xc2") + 5
    first_scan = data.index(b"\xff\xda")
    scan = bytearray(data[first_scan : data.index(b"\xff\xc4", first_scan)])
    scan[9] = 0  # It leaves no bits for later scans, so it may come again.
    return (
        data[:size]
        + struct.pack(">HH", height, width)
        + data[size + 4 : first_scan]
        + scan * more_scans
        + data[first_scan:]
    )


def npy(*shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "<f4", "fortran_order": True, "shape": shape})
    return file.getvalue()


def npz_of_stated_size(entries, size):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for index in range(entries):
            archive.writestr(f"{index}.npy", npy(size // 4))
            archive.filelist[-1].file_size = size
    return file.getvalue()


INPUTS = {
    "pixels.png": (lambda: png(20_000, 20_000), "limit of 268435456 pixels"),
    "side.png": (lambda: png(70_000, 1), "65535 a side"),
    "pixels.jpg": (lambda: jpeg(60_000, 60_000), "limit of 268435456 pixels"),
    "scans.jpg": (lambda: jpeg(more_scans=100_000), "limit of 256 scans"),
    "rank.npy": (lambda: npy(*[1] * 9), "limit of 8 dimensions"),
    "extent.npy": (lambda: npy(1 << 31), "limit of 2^31 - 1"),
    "elements.npy": (lambda: npy(1 << 20, 1 << 20), "limit of 2^32 elements"),
    "absent.npy": (lambda: npy(1 << 15, 1 << 15), "is truncated"),
    "unpacked.npz": (lambda: npz_of_stated_size(9, 10**9), "limit of 8.00 GB"),
    "overstated.npz": (lambda: npz_of_stated_size(1, 10**9), "is damaged"),
    "line.txt": (lambda: b"a " * 1_000_000, "longer than 1.0 MB"),
}


@pytest.mark.parametrize("name", INPUTS)
def test_inputs(refusal, classifier, tmp_path, name):
    make, cause = INPUTS[name]
    (tmp_path / name).write_bytes(make())
    message = refusal("run", classifier[1], tmp_path / name, "-o", tmp_path / "out")
    assert name in message
    assert cause in message


def test_sizes_on_the_command_line(refusal, classifier, decoder, tmp_path):
    checkpoint, bundle = classifier
    to_cpu = "--target", "cpu", "-o", tmp_path / "m.hxp"
    assert "at most 16384" in refusal("compile", checkpoint, *to_cpu, "--size", "20000x16", status=2)
    assert "262144" in refusal("compile", decoder, *to_cpu, "--context", 1 << 20, status=2)
    assert "536870912" in refusal("run", bundle, "--stream", "16384x16384", status=2)


def test_json(refusal, editable_checkpoint):
    config = editable_checkpoint / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 10**6}))
    assert "from 1 to 1024" in refusal("check", editable_checkpoint)
    config.write_text("[" * 20_000_000)
    assert "limit of 128 levels" in refusal("check", editable_checkpoint)
    sparse(config, 2 << 30)
    assert "limit of 100.0 MB" in refusal("check", editable_checkpoint)


def test_a_header_of_safetensors(refusal, editable_checkpoint):
    weights = editable_checkpoint / "model.safetensors"
    sparse(weights, 2 << 30, struct.pack("<Q", 1 << 30) + b"{")
    assert "limit of 100.0 MB" in refusal("check", editable_checkpoint)
    header = json.dumps({"w": {"dtype": "F32", "shape": [1] * 9, "data_offsets": [0, 4]}}).encode()
    weights.write_bytes(struct.pack("<Q", len(header)) + header + bytes(4))
    assert "limit of 8 numbers" in refusal("check", editable_checkpoint)


def test_text(refusal, classifier, decoder, photos, tmp_path):
    huge = sparse(tmp_path / "huge.txt", 2 << 30)
    checkpoint, bundle = classifier
    assert "limit of 8.0 MB" in refusal("generate", decoder / "m.hxp", "--prompt-file", huge)
    assert "limit of 256.0 MB" in refusal("run", bundle, huge, "-o", tmp_path / "out")
    assert "limit of 256.0 MB" in refusal("verify", bundle, "--against", checkpoint, photos, "--labels", huge)
    assert "too much for a backend-extension file" in refusal("bench", bundle, "--config", huge)


def test_a_corpus_is_sampled(hexport, decoder, tmp_path):
    """Its 60 million tokens alone would not fit the cap."""
    (corpus := tmp_path / "corpus.txt").write_text(decoders.made_up_text() * 4000)
    flags = "--against", decoder, corpus, "--max-tokens", 256, "--threads", 1, "--json"
    assert hexport("verify", decoder / "m.hxp", *flags, preexec_fn=cap).json["kl"] < 1e-6
    corpus.unlink()


def field(number, payload):
    """Of a protocol buffer. The onnx package would refuse to nest so deep, and take long over so many nodes."""
    size, length = len(payload), b""
    while size >= 0x80:
        size, length = size >> 7, length + bytes([size & 0x7F | 0x80])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def test_onnx_structure(refusal, tmp_path):
    nested = b""
    for _ in range(5000):
        nested = field(1, field(4, b"If") + field(5, field(6, nested)))
    (model := tmp_path / "model.onnx").write_bytes(field(7, nested))
    assert "deeper than the limit of 64" in refusal("check", model)
    model.write_bytes(field(7, field(1, field(4, b"Abs")) * 8_000_000))
    assert "limit of 2000000" in refusal("check", model)


def test_onnx_expansion(hexport, tmp_path):
    def obstacles(nodes, inputs, **constants):
        done = hexport("check", save(tmp_path, graph(nodes, inputs, **constants)), status=1, preexec_fn=cap)
        return done.stdout + done.stderr

    flags = {name: port(name, [], TensorProto.BOOL) for name in ("go", "on")}
    body = helper.make_graph(
        [node("Identity", "go", "on"), node("Sin", "a", "b")],
        "body",
        [port("step", [], TensorProto.INT64), flags["go"], port("a")],
        [flags["on"], port("b")],
    )
    assert "limit of 4096 steps" in obstacles([node("Loop", "trips _ x", body=body)], {"x": [2]}, trips=10**9)
    assert "8 axes" in obstacles([node("Relu", "x")], {"x": [1] * 9})
    assert "limit of 2^26" in obstacles([node("ConstantOfShape", "shape")], {"x": [2]}, shape=[60_000, 60_000])
