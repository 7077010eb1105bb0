"""Models as firmware for a Cortex-M4 and an M55, under QEMU, against the host. It needs their presets' builds."""

import os
import re
import subprocess
from collections import defaultdict

import numpy as np
import onnx
import pytest

import conv_nets
import decoders
import references
from conftest import PROGRAM, ROOT
from expressions import run_hexport
from onnx_graphs import runtime_outputs

LIBRARY = ROOT / "build/cortex-m4/libhexport-micro.a"
INSTRUCTIONS_IN_A_TICK = {"cortex-m4": 40, "cortex-m55": 31.25}
HEAP_OR_EXCEPTIONS = re.compile(r"\b_?(malloc|calloc|realloc|free|sbrk)(_r)?\b|operator (new|delete)|__cxa_|typeinfo")


def output_of(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def run_firmware(bundle, inputs, folder, *main):
    """What it prints, and its outputs."""
    (inputs if inputs.dtype == np.uint8 else inputs.astype("f")).tofile(folder / "inputs.raw")
    variables = {**os.environ, "HEXPORT": str(PROGRAM)}
    printed = output_of(ROOT / "examples/firmware/run", bundle, folder, *main, env=variables, timeout=600)
    return printed, np.fromfile(folder / "outputs.raw", "f").reshape(len(inputs), -1)


def instructions_in(printed, core):
    """The mean for a run. QEMU counts them, so they are the same every time."""
    runs = len(re.findall("^class ", printed, re.MULTILINE))
    return round(int(re.search(r"all runs: (\d+) ticks", printed)[1]) * INSTRUCTIONS_IN_A_TICK[core] / runs)


def save_graph(path, body, inputs="float[1, 4] x"):
    header = '<ir_version: 8, opset_import: ["": 17, "example": 1]>'
    onnx.save(onnx.parser.parse_model(f"{header} graph ({inputs}) => (float[1, 4] y) {{ {body} }}"), path)
    return path


@pytest.fixture
def bundle(hexport, fashion, tmp_path):
    hexport("compile", fashion.network, "--target", "cortex-m4", "-o", tmp_path / "m.hxp")
    return tmp_path / "m.hxp"


@pytest.mark.parametrize("count", [300, pytest.param(10000, marks=pytest.mark.long)])
def test_fashion_mnist_gives_the_hosts_bits_in_little_memory(hexport, fashion, bundle, run_batch, tmp_path, count):
    expected = run_batch(fashion.network, fashion.test_images[:count])
    printed, actual = run_firmware(bundle, fashion.test_images[:count], tmp_path)
    assert actual.tobytes() == expected.tobytes()
    names = fashion.report["labels"]
    assert re.findall(r"^class (\d) (\w+)$", printed, re.MULTILINE) == [(str(i), names[i]) for i in expected.argmax(1)]

    code, data, _ = map(int, output_of("arm-none-eabi-size", tmp_path / "firmware.elf").split("\n")[1].split()[:3])
    code += data - bundle.stat().st_size
    arena = hexport("inspect", bundle, "--json").json["arena_bytes"]
    print(f"code: {code} bytes, arena: {arena} bytes,", ", ".join(printed.splitlines()[-2:]))
    assert code <= 48_000
    assert arena <= 8_000
    assert f"NETWORK_ARENA_BYTES {arena}\n" in (tmp_path / "network.h").read_text()

    symbols = output_of("arm-none-eabi-nm", "--demangle", tmp_path / "firmware.elf")
    assert not HEAP_OR_EXCEPTIONS.search(symbols)
    assert set(re.findall(r"hexport_micro_op_(\w+)", symbols)) == {"Reshape", "QuantizeRows", "PackedLinear"}
    assert not re.search("Conv|winograd|attend|softmax|::reference.*PackedLinear|PackedLinear::reference", symbols)


@pytest.mark.parametrize(("core", "most"), [("cortex-m4", 201_000), ("cortex-m55", 100_000)])
def test_the_cores_own_instructions_are_used(hexport, fashion, run_batch, tmp_path, core, most):
    hexport("compile", fashion.network, "--target", core, "-o", tmp_path / "m.hxp")
    printed, actual = run_firmware(tmp_path / "m.hxp", fashion.test_images[:300], tmp_path)
    assert actual.tobytes() == run_batch(fashion.network, fashion.test_images[:300]).tobytes()
    print(core, instructions_in(printed, core), "instructions")
    assert instructions_in(printed, core) <= most


def codes_for(header, values):
    scale, zero = (float(re.search(rf"INPUT_0_{name} ([\d.e+-]+)", header)[1]) for name in ("SCALE", "ZERO_POINT"))
    return np.clip(np.rint(values / np.float32(scale)) + zero, 0, 255).astype(np.uint8)


@pytest.mark.parametrize(("core", "colours"), [("cortex-m4", 3), ("cortex-m4", 1), ("cortex-m55", 3)])
def test_a_mobilenet_runs_in_100_kb(hexport, tmp_path, core, colours):
    """Colours take 110 KB as f32, and so come as bytes."""
    model, *data = conv_nets.save(lambda: conv_nets.mobilenet_v1(colours), tmp_path, (96, 96), colours)
    bundle, pictures = tmp_path / "m.hxp", conv_nets.pictures(6, (96, 96), colours, seed=1)
    hexport(
        "compile",
        model,
        "--target",
        core,
        "--precision",
        "int8",
        *data,
        *["--byte-inputs"] * (colours == 3),
        "-o",
        bundle,
    )
    host = np.concatenate([run_hexport(hexport, bundle, {"x": x[None]})["y"] for x in pictures])
    expected = np.concatenate([runtime_outputs(model, {"x": x[None]})["y"] for x in pictures])
    assert (
        np.sqrt(np.square(host - expected).mean() / expected.var(0).mean()) < 0.3
    )  # Two logits of random weights hardly vary.

    hexport("export", bundle, "--as", "c", "-o", tmp_path / "network.c")
    inputs = codes_for((tmp_path / "network.h").read_text(), pictures) if colours == 3 else pictures
    printed, actual = run_firmware(bundle, inputs, tmp_path)
    assert actual.tobytes() == host.tobytes()
    _, data, zeroed = map(int, output_of("arm-none-eabi-size", tmp_path / "firmware.elf").split("\n")[1].split()[:3])
    print(
        core,
        colours,
        f"RAM: {data + zeroed} bytes,",
        instructions_in(printed, core),
        "instructions,",
        printed.splitlines()[-1],
    )
    assert data + zeroed <= 100_000  # With the 8 KiB that are set aside for the stack.
    assert not re.search("winograd|convolve_run|attend", output_of("arm-none-eabi-nm", "-C", tmp_path / "firmware.elf"))


@pytest.mark.parametrize("core", INSTRUCTIONS_IN_A_TICK)
@pytest.mark.parametrize("name", conv_nets.NETWORKS)
def test_images_of_bytes_give_the_hosts_bits(hexport, tmp_path, name, core):
    model = conv_nets.save(conv_nets.NETWORKS[name], tmp_path, (20, 28))
    hexport("compile", *model, "--target", core, "-o", tmp_path / "m.hxp")
    x = conv_nets.pictures(1, (20, 28), seed=1)
    host = run_hexport(hexport, tmp_path / "m.hxp", {"x": x})["y"]
    assert run_firmware(tmp_path / "m.hxp", x, tmp_path)[1].tobytes() == host.tobytes()


def test_byte_inputs_need_firmware_and_data(hexport, tmp_path):
    model, *data = conv_nets.save(conv_nets.NETWORKS["neck"], tmp_path, (20, 28))
    flags = "--byte-inputs", "-o", tmp_path / "m.hxp"
    assert "is for firmware" in hexport("compile", model, "--target", "cpu", *data, *flags, status=2).stderr
    assert "--calibrate" in hexport("compile", model, "--target", "cortex-m4", *flags, status=1).stderr
    assert not (tmp_path / "m.hxp").exists()


def test_no_op_needs_a_heap_or_has_a_variable(tmp_path):
    """Links the whole core, and all of the C library that it calls, with no system calls to be had."""
    roots = re.findall(r" [TR] (hexport_micro_\w+)", output_of("arm-none-eabi-nm", LIBRARY))
    assert "hexport_micro_op_Attention" in roots
    flags = ["-mcpu=cortex-m4", "-mfloat-abi=hard", "-nostartfiles", "-Wl,--gc-sections,--entry=hexport_micro_open"]
    output_of("arm-none-eabi-gcc", *flags, *(f"-u{root}" for root in roots), LIBRARY, "-lm", "-o", tmp_path / "all")
    assert not HEAP_OR_EXCEPTIONS.search(output_of("arm-none-eabi-nm", "--demangle", tmp_path / "all"))
    assert not re.search(r"^\w+ [bBdD] ", output_of("arm-none-eabi-nm", LIBRARY), re.MULTILINE)


def test_misuse_returns_errors(fashion, bundle, run_batch, tmp_path):
    printed, actual = run_firmware(bundle, fashion.test_images[:1], tmp_path, ROOT / "tests/firmware/misuse.c")
    assert actual.tobytes() == run_batch(fashion.network, fashion.test_images[:1]).tobytes()
    said = defaultdict(set)
    for what, answer in re.findall(r"^([\w ]+): (.*)$", printed, re.MULTILINE):
        said["null" if what.startswith("null ") else what].add(answer)
    assert said == {
        "null": {"a pointer is null"},
        "unaligned arena": {"the arena is not aligned to 64 bytes"},
        "small arena": {"the arena is too small"},
        "exact arena": {"ok"},
        "short bundle": {"the bundle is damaged: it has been cut short"},
        "copied bundle": {"ok"},
        "flipped bit": {"the bundle is damaged: its weights fail the checksum"},
        "missing op": {"the bundle needs an op that this build of hexport lacks"},
        "missing entry": {"the bundle has no such entry"},
        "missing input": {"the model has no such input"},
        "missing output": {"the model has no such output"},
        "missing label": {"the model has no such label"},
        "short input": {"the buffer is not of the input's size"},
        "short output": {"the buffer is too small for the output"},
        "input": {"ok", "f32"},
        "axis": {"1", "28"},
        "run": {"ok"},
        "output": {"ok"},
    }


@pytest.mark.parametrize(
    ("kind", "precision"), [("resnet-classifier", "int8"), ("resnet-classifier", "f32"), ("vit-classifier", "int8")]
)
def test_convolutions_and_attention_give_the_hosts_bits(hexport, photos, tmp_path, kind, precision):
    checkpoint, bundle = references.save_tiny(kind, tmp_path / "checkpoint"), tmp_path / "m.hxp"
    hexport("compile", checkpoint, "--target", "cortex-m4", "--precision", precision, "-o", bundle)
    hexport("run", bundle, photos / "photo0.png", "-o", tmp_path, "--save-inputs")
    host = references.saved(tmp_path / "photo0")
    assert run_firmware(bundle, host["pixel_values"], tmp_path)[1].tobytes() == host["logits"].tobytes()


@pytest.mark.parametrize("name", ["2 nets*.c", "int.h"])
def test_any_names_give_valid_c(hexport, tmp_path, name):
    model = onnx.load(save_graph(tmp_path / "m.onnx", "y = Relu(x)"))
    model.graph.input[0].name = model.graph.node[0].input[0] = '*/ "\n#error ??/'
    onnx.save(model, tmp_path / "m.onnx")
    hexport("compile", tmp_path / "m.onnx", "--target", "cpu", "-o", tmp_path / "m.hxp")
    for _ in range(2):  # Its own files may be written again.
        done = hexport("export", tmp_path / "m.hxp", "--as", "c", "-o", tmp_path / name, "--json").json
    flags = ["-std=c99", "-Wall", "-pedantic", "-Werror", "-fsyntax-only", "-I", ROOT / "include"]
    output_of("arm-none-eabi-gcc", *flags, "-include", done["header"], done["file"])
    array = (tmp_path / done["file"]).read_text()
    assert bytes.fromhex("".join(re.findall(r"0x(\w\w),", array))) == (tmp_path / "m.hxp").read_bytes()


def test_export_spares_a_header_that_is_not_its_own(hexport, bundle, tmp_path):
    (tmp_path / "main.h").write_text("int mine;")
    done = hexport("export", bundle, "--as", "c", "-o", tmp_path / "main.c", status=1)
    assert "main.h would be overwritten" in done.stderr
    assert (tmp_path / "main.h").read_text() == "int mine;"
    assert not (tmp_path / "main.c").exists()


def test_what_firmware_cannot_run_is_refused(hexport, sdk, tmp_path):
    to_bundle = ["-o", tmp_path / "m.hxp"]
    custom = save_graph(tmp_path / "custom.onnx", "y = example.Odd(x)")
    assert "firmware cannot load a plug-in" in hexport("check", custom, "--target", "cortex-m4", status=1).stdout
    language_model = decoders.save_decoder("llama", tmp_path / "llama")
    done = hexport("compile", language_model, "--target", "cortex-m4", *to_bundle, status=1)
    assert "needs an operating system" in done.stderr

    plain = save_graph(tmp_path / "plain.onnx", "y = Relu(x)")
    hexport("compile", plain, "--target", "iq-9075", "--precision", "fp16", "--emulate", "0", *to_bundle)
    assert "arena_bytes" not in hexport("inspect", tmp_path / "m.hxp", "--json").json
    done = hexport("export", tmp_path / "m.hxp", "--as", "c", "-o", tmp_path / "m.c", status=1)
    assert "--target cortex-m4" in done.stderr


def test_a_model_beyond_any_microcontroller_gets_a_warning(hexport, tmp_path):
    model = save_graph(tmp_path / "m.onnx", "y = ReduceMax<axes=[0]>(x)", "float[100000, 4] x")
    done = hexport("compile", model, "--target", "cortex-m4", "-o", tmp_path / "m.hxp")
    assert "1.6 MB of RAM, which few microcontrollers have" in done.stderr
