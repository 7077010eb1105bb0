"""`run --stream`, on frames that real ffmpeg and GStreamer write, against their own conversions to RGB."""

import json
import signal
import subprocess
import time

import numpy as np
import pytest
from PIL import Image

import references
from conftest import PROGRAM
from onnx_graphs import graph, node, save

RUNNER = PROGRAM.with_name("hexport-runner")
WIDTH, HEIGHT = 50, 37  # GStreamer pads both.
SIZE, FRAME_BYTES = f"{WIDTH}x{HEIGHT}", WIDTH * HEIGHT * 3


def compile_mirror(hexport, folder, *flags):
    """A model whose output is the frame's levels."""
    model = save(folder, graph([node("Relu", "x")], {"x": [1, 3, HEIGHT, WIDTH]}))
    steps = "--mean", "0,0,0", "--std", ",".join([str(1 / 255)] * 3)
    hexport("compile", model, *steps, "-o", folder / "m.hxp", *flags)
    return folder / "m.hxp"


@pytest.fixture(scope="module")
def mirror(hexport, tmp_path_factory):
    return compile_mirror(hexport, tmp_path_factory.mktemp("mirror"), "--target", "cpu", "--precision", "f32")


def output_of(command, data=b""):
    return subprocess.run(command.split(), input=data, capture_output=True, check=True).stdout


def stream(bundle, frames, *flags, output="-", size=SIZE, status=0, program=RUNNER):
    command = [program, "run", bundle, "--stream", size, "-o", output, *map(str, flags)]
    done = subprocess.run(command, input=frames, capture_output=True)
    assert done.returncode == status, done.stderr
    return done


def start(bundle, output, **pipes):
    command = [RUNNER, "run", bundle, "--stream", SIZE, "-o", output]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0, **pipes)


def levels(floats):
    return np.frombuffer(floats, np.float32).reshape(-1, 3, HEIGHT, WIDTH).transpose(0, 2, 3, 1).round()


def random_frames(count):
    return np.random.default_rng(0).integers(0, 256, (count, HEIGHT, WIDTH, 3), np.uint8)


@pytest.mark.parametrize("program", [PROGRAM, RUNNER], ids=["hexport", "runner"])
def test_results_come_in_order(mirror, program):
    frames = random_frames(200)
    done = stream(mirror, frames.tobytes(), program=program)
    np.testing.assert_array_equal(levels(done.stdout), frames)
    assert b"ran 200 frames of 50x37 RGB" in done.stderr


@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
@pytest.mark.parametrize("span", ["limited", "full"])
def test_ffmpegs_nv12_has_ffmpegs_colours(mirror, matrix, span):
    # In blocks of one colour, the rule for resampling chroma does not matter.
    colours = random_frames(3)[:, :4, :5].repeat(12, 1).repeat(12, 2)[:, :HEIGHT, :WIDTH]
    convert = f"ffmpeg -f rawvideo -s {SIZE} -pix_fmt {{}} -i - -f rawvideo -pix_fmt {{}} -vf {{}} -"
    scale = f"scale={{0}}_color_matrix={matrix}:{{0}}_range={span}:flags=neighbor+accurate_rnd+full_chroma_int"
    nv12 = output_of(convert.format("rgb24", "nv12", scale.format("out")), colours.tobytes())
    rgb = output_of(convert.format("nv12", "rgb24", scale.format("in")), nv12)
    done = stream(mirror, nv12, "--format", "nv12", "--colours", matrix + "-full" * (span == "full"))
    inside = np.isin(np.arange(HEIGHT) % 12, range(2, 10))
    difference = levels(done.stdout) - np.frombuffer(rgb, np.uint8).reshape(colours.shape)
    assert np.abs(difference[:, inside]).max() <= 1
    assert f"BT.{matrix[2:]}, {span} range" in done.stderr.decode()


@pytest.mark.parametrize(("pixels", "theirs"), [("bgr", "bgr24"), ("yuyv", "yuyv422"), ("uyvy", "uyvy422")])
def test_ffmpegs_packed_frames(mirror, hx, pixels, theirs):
    colours = random_frames(2)[:, :, :5].repeat(12, 2)[:, :, :WIDTH] // 2 + 64
    convert = f"ffmpeg -f rawvideo -s {SIZE} -pix_fmt rgb24 -i - -sws_flags neighbor -f rawvideo -pix_fmt {theirs} -"
    frames = output_of(convert, colours.tobytes())
    actual = levels(stream(mirror, frames, "--format", pixels).stdout)
    assert np.abs(actual - colours).max() <= (0 if pixels == "bgr" else 3)
    first = hx.Model(mirror).run(hx.Frame(frames[: len(frames) // 2], WIDTH, HEIGHT, pixels))["y"]
    np.testing.assert_array_equal(levels(first.tobytes()), actual[:1])


@pytest.mark.parametrize(
    ("pixels", "width", "height"),
    [("RGB", 50, 37), ("BGR", 50, 37), ("UYVY", 50, 37), ("NV12", 49, 37), ("NV12", 1278, 719)],
)
def test_gstreamers_padding_and_colours_are_known(mirror, pixels, width, height):
    source = "gst-launch-1.0 -q videotestsrc num-buffers=3 pattern=solid-color foreground-color=0xff3c96c8"
    frames = output_of(f"{source} ! video/x-raw,format={pixels},width={width},height={height} ! fdsink")
    done = stream(mirror, frames, "--gstreamer", "--format", pixels.lower(), size=f"{width}x{height}")
    assert len(levels(done.stdout)) == 3
    assert np.abs(levels(done.stdout) - [0x3C, 0x96, 0xC8]).max() <= 2


def test_a_cameras_own_padding_is_passed_over(mirror):
    frame = np.random.default_rng(0).integers(0, 256, (80, 64), np.uint8)
    luma, chroma = frame[:HEIGHT, :WIDTH], frame[48:].repeat(2, 0)[:HEIGHT, :WIDTH]
    planes = [luma, chroma[:, 0::2].repeat(2, 1), chroma[:, 1::2].repeat(2, 1)]
    expected = np.asarray(Image.merge("YCbCr", list(map(Image.fromarray, planes))).convert("RGB"))
    layout = "--stride", 64, "--chroma-offset", 48 * 64, "--frame-bytes", frame.size
    done = stream(mirror, frame.tobytes() * 2, "--format", "nv12", "--colours=bt601-full", *layout)
    assert np.abs(levels(done.stdout) - [expected, expected]).max() <= 1


def test_a_frame_gives_what_its_photo_gives(hexport, tiny_checkpoint, tmp_path):
    photo = references.make_photo(0, (160, 120))
    photo.save(tmp_path / "photo.png")
    hexport("compile", tiny_checkpoint, "--target", "cpu", "--precision", "f32", "-o", tmp_path / "m.hxp")
    hexport("run", tmp_path / "m.hxp", tmp_path / "photo.png", "-o", tmp_path, "--save-inputs")
    done = stream(tmp_path / "m.hxp", photo.tobytes() * 2, "--json", "--save-inputs", size="160x120", output=tmp_path)
    np.testing.assert_equal(references.saved(tmp_path / "000001"), references.saved(tmp_path / "photo"))
    report = json.loads(done.stdout)
    assert (report["frames"], report["backend"], report["npus"]) == (2, "cpu", 0)
    assert min(report[key] for key in ("frames_per_s", "preprocess_ms", "mean_ms", "latency_ms")) > 0


@pytest.mark.usefixtures("sdk")
def test_frames_run_on_the_npu(hexport, tmp_path):
    frames = random_frames(4)
    done = stream(compile_mirror(hexport, tmp_path, "--target", "iq-9075", "--precision", "fp16"), frames.tobytes())
    np.testing.assert_array_equal(levels(done.stdout), frames)
    assert b"These times are the emulator's" in done.stderr


def test_without_a_destination_there_is_only_the_report(mirror, tmp_path):
    command = [RUNNER, "run", mirror, "--stream", SIZE, "--json"]
    assert json.loads(subprocess.check_output(command, input=bytes(3 * FRAME_BYTES), cwd=tmp_path))["frames"] == 3
    assert not any(tmp_path.iterdir())


def test_a_short_last_frame_loses_no_earlier_result(mirror):
    frames = random_frames(8)
    done = stream(mirror, frames.tobytes()[:-50], status=1)
    np.testing.assert_array_equal(levels(done.stdout), frames[:7])
    assert f"ended {FRAME_BYTES - 50} bytes into frame 7" in done.stderr.decode()


def test_an_interrupt_ends_the_stream_with_its_report(mirror, tmp_path):
    with start(mirror, tmp_path, stdout=subprocess.PIPE) as process:
        process.stdin.write(random_frames(3).tobytes()[:-50])
        while not (tmp_path / "000001/y.npy").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
        assert b"ran 2 frames" in process.stdout.read()


def test_a_reader_that_leaves_ends_it_though_the_camera_is_silent(mirror):
    with start(mirror, "-", stdout=subprocess.PIPE) as process:
        process.stdout.close()
        process.stdin.write(random_frames(1).tobytes())
        assert process.wait() == 1
        assert b"cannot write to standard output" in process.stderr.read()


def test_memory_does_not_grow_with_the_stream(mirror):
    def peak_kilobytes(count):
        command = ["/usr/bin/time", "-f", "%M", RUNNER, "run", mirror, "--stream", SIZE, "-o", "-"]
        done = subprocess.run(
            command, input=bytes(FRAME_BYTES * count), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
        )
        return int(done.stderr.split()[-1])

    assert peak_kilobytes(3000) < peak_kilobytes(30) + 3000


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("", 1, "no frame came"),
        ("--stride 149", 2, "--stride is 149, but for these frames must be from 150"),
        ("--format nv12 --chroma-offset 100", 2, "must be from 1850"),
        ("--frame-bytes 4000000000", 2, "--frame-bytes is 4000000000"),
        ("--colours bt709", 2, "give their --format"),
        ("--format i420", 2, "i420 not in {bgr,nv12,rgb,uyvy,yuyv}"),
        ("--save-inputs", 2, "no room for --save-inputs"),
        ("photo.png", 2, "excludes"),
    ],
)
def test_mistakes_are_named(mirror, flags, status, message):
    assert message in stream(mirror, b"", *flags.split(), status=status).stderr.decode()
