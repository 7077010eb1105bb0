"""Measures hexport's CPU target beside llama.cpp on a language model, and prints a Markdown table.

They take turns, so that a machine whose speed drifts slows all alike, and a rate is the median over the turns. Prefill
is 512 tokens and decode 128, each from an empty cache. "Of peak" is the blocks' multiply-adds a second, over what the
threads' cores do in registers, in int8 for the weights and in f32 for attention. "Of bandwidth" is the weights' bytes a
second, over the most that as many threads read from memory. KL is from the float model, over the second halves of the
first 512-token chunks of the evaluation text, and each program measures its own.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import limits

HEADINGS = ["Row", "Threads", "Prefill, tokens/s", "Of peak", "Peer", "Speed-up"]
HEADINGS += ["Decode, tokens/s", "Of bandwidth", "Peer", "Speed-up", "KL", "Peer's", "File, MB", "Peer's"]
PREFILL_TOKENS, DECODE_TOKENS = 512, 128
CHUNKS = 12  # As many as `hexport verify` takes.


@dataclass(frozen=True)
class Row:
    precision: str
    peer_type: str
    calibrated: bool = True

    @property
    def name(self) -> str:
        return f"{self.precision}{'' if self.calibrated else ', no text,'} against {self.peer_type}"


ROWS = [Row("int4", "Q4_0"), Row("int8", "Q8_0", calibrated=False)]


@dataclass
class Settings:
    llama_cpp: Path  # The folder of llama-bench, llama-quantize and llama-perplexity.
    gguf: Path  # The model in f16.
    calibration: Path
    evaluation: Path
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    hexport: Path = Path("build/release/hexport")
    threads: tuple[int, ...] = (1, 2)
    turns: int = 5


@dataclass
class Rates:
    prefill: float
    decode: float


@dataclass
class Model:
    """One program's file."""

    path: Path
    kl: float
    megabytes: float


@dataclass
class Result:
    row: Row
    threads: int
    ours: Rates
    theirs: Rates
    limit: Rates
    our_model: Model
    their_model: Model

    def cells(self) -> list[str]:
        """Under HEADINGS."""
        cells = [self.row.name, str(self.threads)]
        for phase in ("prefill", "decode"):
            ours, theirs, limit = (getattr(rates, phase) for rates in (self.ours, self.theirs, self.limit))
            cells += [f"{ours:.0f}", f"{ours / limit:.0%}", f"{theirs:.0f}", f"{ours / theirs:.2f}x"]
        models = (self.our_model, self.their_model)
        return cells + [f"{model.kl:.4f}" for model in models] + [f"{model.megabytes:.1f}" for model in models]


def run(program: Path, *arguments: object) -> str:
    result = subprocess.run([str(program.absolute()), *map(str, arguments)], capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def our_model(row: Row, options: Settings, path: Path) -> Model:
    flags = ["--target", "cpu", "--precision", row.precision, *(["--calibrate", options.calibration] * row.calibrated)]
    run(options.hexport, "compile", options.model, *flags, "-o", path)
    report = json.loads(run(options.hexport, "verify", path, "--against", options.model, options.evaluation, "--json"))
    return Model(path, report["kl"], path.stat().st_size / 1e6)


def their_model(row: Row, options: Settings, path: Path) -> Model:
    run(options.llama_cpp / "llama-quantize", options.gguf, path, row.peer_type)
    perplexity, logits = options.llama_cpp / "llama-perplexity", path.with_name("f16.logits")
    flags = ["--ctx-size", PREFILL_TOKENS, "--chunks", CHUNKS, "--kl-divergence-base", logits]
    if not logits.exists():
        run(perplexity, "--model", options.gguf, "--file", options.evaluation, *flags)
    report = run(perplexity, "--model", path, "--kl-divergence", *flags)
    return Model(path, float(re.findall(r"Mean +KLD: +([\d.]+)", report)[0]), path.stat().st_size / 1e6)


def race(options: Settings, bundle: Path, gguf: Path, threads: int) -> tuple[Rates, Rates, str]:
    """Our rates, theirs, and our instruction set."""
    ours, theirs = [], []
    for _ in range(options.turns):
        report = json.loads(run(options.hexport, "bench", bundle, "--threads", threads, "--runs", 1, "--json"))
        ours.append((report["prefill_tokens_per_s"], report["decode_tokens_per_s"]))
        flags = ["-p", PREFILL_TOKENS, "-n", DECODE_TOKENS, "-t", threads, "-r", 1, "-o", "json"]
        tests = json.loads(run(options.llama_cpp / "llama-bench", "-m", gguf, *flags))
        theirs.append(tuple(test["avg_ts"] for test in tests))
    medians = [Rates(*map(statistics.median, zip(*turns, strict=True))) for turns in (ours, theirs)]
    return medians[0], medians[1], report["isa"]


def limit_of(row: Row, model: str, isa: str, threads: int) -> Rates:
    """What the hardware would allow if nothing else took any time."""
    from transformers import AutoConfig  # Only here, since importing it takes seconds.

    config = AutoConfig.from_pretrained(model)
    queries, keys = (heads * config.head_dim for heads in (config.num_attention_heads, config.num_key_value_heads))
    weights = config.num_hidden_layers * config.hidden_size * (2 * queries + 2 * keys + 3 * config.intermediate_size)
    attention = config.num_hidden_layers * queries * PREFILL_TOKENS  # Two products, with half the tokens on average.
    peaks = limits.peaks(isa)
    read = weights * (4.25 if row.precision == "int4" else 8) / 8 + config.vocab_size * config.hidden_size
    return Rates(threads / (weights / peaks["int8"] + attention / peaks["f32"]), limits.bandwidth(threads) / read)


def measure(options: Settings, rows: Iterable[Row] = ROWS) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        files = {row: Path(folder) / f"{index}.hxp" for index, row in enumerate(rows)}
        # All files are made first, so that the timings lie close together.
        models = [
            (row, our_model(row, options, path), their_model(row, options, path.with_suffix(".gguf")))
            for row, path in files.items()
        ]
        for row, bundle, gguf in models:
            for threads in options.threads:
                ours, theirs, isa = race(options, bundle.path, gguf.path, threads)
                yield Result(row, threads, ours, theirs, limit_of(row, options.model, isa, threads), bundle, gguf)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_cpp", type=Path, help="the folder of llama.cpp's programs, built for this machine")
    parser.add_argument("gguf", type=Path, help="the model as an f16 GGUF file")
    parser.add_argument("calibration", type=Path, help="text, for hexport's int4")
    parser.add_argument("evaluation", type=Path, help="other text, for the KL divergence")
    parser.add_argument("--model", default=Settings.model, help="the same model: a Hugging Face id or a folder")
    parser.add_argument("--hexport", type=Path, default=Settings.hexport, help="the program")
    parser.add_argument("--threads", nargs="+", type=int, default=Settings.threads)
    parser.add_argument("--turns", type=int, default=Settings.turns, help="how often each program is timed")
    return parser.parse_args()


def main() -> None:
    options = Settings(**vars(parse_arguments()))
    print("Measured beside llama.cpp\n")
    for cells in (HEADINGS, ["---"] * len(HEADINGS)):
        print(f"| {' | '.join(cells)} |")
    for result in measure(options):
        print(f"| {' | '.join(result.cells())} |", flush=True)


if __name__ == "__main__":
    main()
