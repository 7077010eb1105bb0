"""Measures hexport's CPU target beside ONNX Runtime, and prints a Markdown table.

The two take turns, so that a machine whose speed drifts slows both alike. A time is the median over the turns of each
turn's median. A cosine is the mean, over tokens and photos, of the agreement with Transformers in float.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import peers
from peers import Floats

HEADINGS = [
    "Precision",
    "Threads",
    "hexport, ms",
    "ONNX Runtime, ms",
    "Speed-up",
    "hexport's cosine: class, patches",
    "ONNX Runtime's",
]


def width_and_height(text: str) -> tuple[int, int]:
    width, height = map(int, text.split("x"))
    return width, height


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG or PNG photos, for the cosines")
    parser.add_argument("--hexport", type=Path, default=Path("build/release/hexport"), help="the program")
    parser.add_argument("--model", default="facebook/dinov2-small", help="a backbone's Hugging Face id or folder")
    parser.add_argument("--size", type=width_and_height, metavar="WxH", help="run photos whole at this size")
    parser.add_argument("--precisions", nargs="+", choices=["int8", "f32"], default=["int8", "f32"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--count", type=int, default=32, help="how many of the photos to use")
    parser.add_argument("--turns", type=int, default=7, help="how often each runtime is timed")
    parser.add_argument("--runs", type=int, default=10, help="runs in each turn")
    parser.add_argument("--cache", type=Path, default=peers.DEFAULT_CACHE, help="where the ONNX models are kept")
    return parser.parse_args()


def hexport(program: Path, *arguments: object) -> str:
    result = subprocess.run([program.absolute(), *map(str, arguments)], capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def cosines(actual: list[Floats], expected: list[Floats]) -> str:
    """For the class token, and for the tokens after it."""
    a, b = np.concatenate(actual), np.concatenate(expected)
    per_token = (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)
    return f"{per_token[:, 0].mean():.4f}, {per_token[:, 1:].mean():.4f}"


def median_ms(run: Callable[[Floats], Floats], pixels: Floats, runs: int) -> float:
    run(pixels)  # Like `hexport bench`, this leaves out the first run.
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        run(pixels)
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


def race(options: argparse.Namespace, bundle: Path, peer: Path, pixels: Floats, threads: int) -> tuple[float, float]:
    """hexport's time and the peer's."""
    run_peer = peers.onnx_runtime(peer, threads)
    ours, theirs = [], []
    for _ in range(options.turns):
        report = hexport(options.hexport, "bench", bundle, "--threads", threads, "--runs", options.runs, "--json")
        ours.append(json.loads(report)["median_ms"])
        theirs.append(median_ms(run_peer, pixels, options.runs))
    return statistics.median(ours), statistics.median(theirs)


def compile_and_run(options: argparse.Namespace, precision: str, photos: list[Path], bundle: Path) -> list[Floats]:
    size = ["--size", "{}x{}".format(*options.size)] if options.size else []
    hexport(options.hexport, "compile", options.model, "--target", "cpu", "--precision", precision, *size, "-o", bundle)
    hexport(options.hexport, "run", bundle, *photos, "-o", bundle.parent)
    return [np.load(bundle.parent / photo.stem / f"{peers.OUTPUT}.npy") for photo in photos]


def table_row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    options = parse_arguments()
    photos = sorted(path for path in options.photos.glob("*") if path.suffix.lower() in {".jpg", ".jpeg", ".png"})
    photos = photos[: options.count]
    if not photos:
        sys.exit(f"error: {options.photos} holds no JPEG or PNG photos")
    inputs = peers.preprocess(options.model, photos, options.size)
    expected = peers.float_features(options.model, inputs)

    table = [HEADINGS, ["---"] * len(HEADINGS)]
    for precision in options.precisions:
        peer = peers.onnx_model(options.model, inputs[0], precision, options.cache)
        with tempfile.TemporaryDirectory() as folder:
            bundle = Path(folder) / "model.hxp"
            our_features = compile_and_run(options, precision, photos, bundle)
            their_features = list(map(peers.onnx_runtime(peer, max(options.threads)), inputs))
            agreement = [cosines(our_features, expected), cosines(their_features, expected)]
            for threads in options.threads:
                ours, theirs = race(options, bundle, peer, inputs[0], threads)
                times = [f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}x"]
                table.append([precision, str(threads), *times, *agreement])

    print(f"{options.model}, measured beside ONNX Runtime {onnxruntime.__version__}; {len(photos)} photos\n")
    print("\n".join(map(table_row, table)))


if __name__ == "__main__":
    main()
