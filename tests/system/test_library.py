"""The installed library: what it exports, how projects find it, and the examples in C and C++."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

import embedding
import task_models
from conftest import ROOT
from embedding import EXAMPLES, HEADER, LIBRARY, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It is moved once it is installed, as a folder that is copied to a board would be."""
    folder = tmp_path_factory.mktemp("installed")
    return embedding.install(folder / "first", "library", "programs").rename(folder / "moved")


@pytest.fixture(scope="module")
def examples(prefix, tmp_path_factory):
    return embedding.build_examples(prefix, tmp_path_factory.mktemp("examples"))


def test_it_exports_the_headers_functions_and_nothing_else():
    declared = re.findall(r"^HEXPORT_API .*?(\w+)\(", HEADER, re.MULTILINE)
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY).stdout.split()
    assert {symbol.partition("@")[0] for symbol in symbols if not symbol.startswith("HEXPORT_")} == set(declared)


def test_its_binary_interface_is_the_recorded_one():
    run(ROOT / "scripts/abi", "check", LIBRARY)
    # abidiff passes over a type that it takes for a private one.
    recorded = re.findall(r"<class-decl name='(\w+)' size-in-bits", (ROOT / "src/api/c/libhexport.abi").read_text())
    assert set(recorded) == set(re.findall(r"typedef struct (\w+) \{", HEADER))


def test_it_is_under_2_mb_stripped(prefix):
    assert next(prefix.rglob("libhexport.so")).stat().st_size < 2_000_000


def test_the_c_example_gives_transformers_labels(examples, classifier, photos):
    files = sorted(photos.iterdir())[:3]
    labels = ["abcdefg"[embedding.expected_logits(classifier[0], file).argmax()] for file in files]
    printed = run(examples / "classify", classifier[1], *files).stdout
    assert printed.splitlines() == [f"{file}: {label}" for file, label in zip(files, labels, strict=True)]
    assert "cannot read missing.png" in run(examples / "classify", classifier[1], "missing.png", status=1).stderr


@pytest.mark.parametrize("name", ["detr", "segformer", "depth anything", "siglip", "bert"])
def test_the_examples_in_c_and_python_give_each_tasks_answer(hexport, examples, site, photos, tmp_path, name):
    photo, texts, folder = photos / "photo0.png", task_models.TEXTS[:2], tmp_path / "model"
    arguments = {"siglip": [photo, *texts], "bert": ["--text", texts[0]]}.get(name, [photo])
    if name == "bert":
        wanted = f"from {task_models.tokens_of(*task_models.save_encoder(name, folder), texts[0], 64).mean(0)[0]:.3f}"
    elif name == "siglip":
        wanted = (
            f"{texts[1]}: {task_models.matches_of(*task_models.save_towers(name, folder), [photo], texts)[1][0, 1]:.2f}"
        )
    else:
        model, processor = task_models.save_vision(name, folder)
        if name == "detr":
            model.class_labels_classifier.bias.data[2] += 5
            model.save_pretrained(folder)
        result = task_models.result_of(model, processor, photo)
        wanted = (
            "cat: {:.2f} at {:.0f}".format(*result[0, 1:3])
            if name == "detr"
            else f"centre: {result[30, 40]:.3f}".removesuffix(".000")
        )
    hexport("compile", folder, "--target", "cpu", "--precision", "f32", "-o", tmp_path / "m.hxp")
    printed = run(examples / "predict", tmp_path / "m.hxp", *arguments).stdout
    assert wanted in printed
    script = sys.executable, embedding.EXAMPLES / "predict.py", tmp_path / "m.hxp", *arguments
    assert run(*script, env=os.environ | {"PYTHONPATH": str(site)}).stdout == printed


def test_the_library_finds_its_worker_and_runs_on_the_emulator(hexport, sdk, examples, classifier, photos, tmp_path):
    bundle, photo = tmp_path / "npu.hxp", photos / "photo0.png"
    flags = "--target", "iq-9075", "--precision", "w8a16", "--calibrate", photos, "--emulate", 0
    hexport("compile", classifier[0], *flags, "-o", bundle)
    label = "abcdefg"[embedding.expected_logits(classifier[0], photo).argmax()]
    assert run(examples / "classify", bundle, photo).stdout == f"{photo}: {label}\n"


def test_the_frame_loop_follows_its_frames(hexport, examples, classifier, tmp_path):
    frames = [embedding.nv12_frame(seed, 1280, 720) for seed in (0, 1)]
    first, second = (embedding.streamed_logits(hexport, classifier[1], frame, tmp_path) for frame in frames)
    video = np.stack([frames[0], frames[0], frames[1]]).tobytes()
    printed = subprocess.run([examples / "frame_loop", classifier[1]], input=video, capture_output=True, check=True)
    moves = list(map(float, re.findall(rb"moved by ([\d.]+)", printed.stdout)))
    assert moves == pytest.approx([0, 0, np.linalg.norm(second - first)], abs=1e-3)


def test_the_chat_example_answers_each_line_as_the_command_does(hexport, examples, talker, tmp_path):
    bundle = tmp_path / "m.hxp"
    hexport("compile", talker.checkpoint, "--target", "cpu", "--precision", "f32", "--context", 256, "-o", bundle)
    flags = "--raw", "--prompt", "sunt", "--prompt", " ir", "--temperature", 0, "--max-tokens", 200, "--json"
    turns = hexport("generate", bundle, *flags).json["turns"]
    printed = subprocess.run([examples / "chat", bundle], input=b"sunt\n ir\n", capture_output=True, check=True)
    assert printed.stdout.decode() == "".join(turn["text"] + "\n" for turn in turns)


def test_pkg_config_builds_the_toolkits_example(prefix, tmp_path):
    folder = next(prefix.rglob("pkgconfig"))
    flags = run("pkg-config", "--cflags", "--libs", "hexport", env=os.environ | {"PKG_CONFIG_PATH": str(folder)})
    run("cc", "-std=c99", EXAMPLES / "int8.c", *flags.stdout.split(), "-o", tmp_path / "int8")
    printed = run(tmp_path / "int8", env={"LD_LIBRARY_PATH": str(folder.parent)}).stdout
    assert "0.391 is code -28, which stands for 0.391" in printed
    expected = sum(i / 256 * (i % 7 - 2) / 100 for i in range(256))
    assert float(re.search(r"output is (\S+)", printed)[1]) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("sanitized", [False, pytest.param(True, marks=pytest.mark.long)], ids=["plain", "tsan"])
def test_separate_instances_run_on_separate_threads(classifier, talker, photos, tmp_path, sanitized):
    library, flags = LIBRARY, []
    if sanitized:
        run("cmake", "--preset", "tsan", cwd=ROOT)
        run("cmake", "--build", "--preset", "tsan", "--target", "hexport_shared", cwd=ROOT)
        library, flags = ROOT / "build/tsan/libhexport.so", ["-fsanitize=thread", "-g1"]
    source, program = ROOT / "tests/library/threads.cpp", tmp_path / "threads"
    flags += ["-std=c++20", f"-I{ROOT}/include", f"-I{ROOT}/python", f"-Wl,-rpath,{library.parent}"]
    run("c++", *flags, source, library, "-o", program)
    # GCC 12's ThreadSanitizer cannot start where the kernel randomizes addresses widely.
    launcher = ["setarch", "--addr-no-randomize"] if sanitized else []
    assert run(*launcher, program, classifier[1], photos / "photo0.png", talker.bundle, tmp_path).stderr == ""
