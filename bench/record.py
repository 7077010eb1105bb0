"""Records what a build makes of a spread of models, and compares that with another build's record.

For each model it keeps the bundle's hash, the JSON of `compile`, which has the accuracy and the estimate, and the peak
memory. A change that should alter nothing must leave all but the memory the same.
"""

import argparse
import hashlib
import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[1]
NPU, CPU = ["--target", "iq-9075"], ["--target", "cpu"]
Record = dict[str, Any]


def write_small_models(folder: Path) -> dict[str, list[str]]:
    """The tests' own, which cover many ops and both kinds of model in seconds."""
    sys.path.insert(0, str(ROOT / "tests/system"))
    decoders, random_models = map(importlib.import_module, ("decoders", "random_models"))
    jobs = {}
    for seed in range(12):
        model, shape = random_models.random_model(seed)
        onnx.save(model, folder / f"{seed}.onnx")
        (folder / str(seed)).mkdir()
        for index, sample in enumerate(np.random.default_rng(seed).standard_normal([16, *shape], np.float32)):
            np.save(folder / f"{seed}/{index}.npy", sample)
        jobs[f"random {seed}"] = [f"{seed}.onnx", *(CPU if seed % 3 == 0 else NPU), "--calibrate", str(seed)]
    (folder / "text.txt").write_text(decoders.made_up_text())
    for family, flags in (
        ("llama3", NPU),
        ("qwen3", [*NPU, "--part-size", "0"]),
        ("qwen2", [*CPU, "--precision", "int4"]),
    ):
        (folder / family).mkdir()
        decoders.save_decoder(family, folder / family)
        jobs[f"tiny {family}"] = [family, *flags, "--context", "96", "--calibrate", "text.txt", "--max-kl", "1"]
    return jobs


def real_models(photos: Path) -> dict[str, list[str]]:
    data = ["--calibrate", *map(str, sorted(photos.resolve().iterdir())[:16])]
    return {
        "DINOv2-S on the NPU": ["facebook/dinov2-small", *NPU, *data],
        "DINOv2-S on the CPU": ["facebook/dinov2-small", *CPU],
        "ResNet-18 on the NPU": ["timm/resnet18.a1_in1k", *NPU, *data],
        "SmolLM2-135M on the CPU": ["HuggingFaceTB/SmolLM2-135M-Instruct", *CPU],
    }


def record(program: Path, arguments: list[str], folder: Path) -> Record:
    (bundle := folder / "model.hxp").unlink(missing_ok=True)
    # A child of this process would count this one's memory as its own peak.
    timed = ["/usr/bin/time", "--quiet", "--format=%M", "--output=kilobytes"]
    steady = ["setarch", "--addr-no-randomize"]  # Qualcomm's compiler sometimes orders things by their addresses.
    command = [*timed, *steady, str(program), "compile", *arguments, "-o", bundle.name, "--json"]
    answer = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    answer = {key: value for key, value in answer.items() if not key.endswith(("_ms", "_seconds"))}
    digest = hashlib.sha256(bundle.read_bytes()).hexdigest() if bundle.exists() else None
    return {"sha256": digest, "answer": answer, "peak_megabytes": int((folder / "kilobytes").read_text()) // 1024}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of photos, of which 16 are calibrated on")
    parser.add_argument("output", type=Path, help="the JSON file to write")
    parser.add_argument("--against", type=Path, help="an earlier record; the exit status is 1 if this one differs")
    parser.add_argument("--hexport", type=Path, default=ROOT / "build/release/hexport", help="the program")
    options = parser.parse_args()
    earlier: dict[str, Record] = json.loads(options.against.read_text()) if options.against else {}

    records, differs = {}, False
    with tempfile.TemporaryDirectory() as scratch:
        for name, arguments in (write_small_models(Path(scratch)) | real_models(options.photos)).items():
            now = records[name] = record(options.hexport.resolve(), arguments, Path(scratch))
            then = earlier.get(name, now)
            changed = [key for key in ("sha256", "answer") if now[key] != then[key]]
            differs |= bool(changed)
            memory = f"{now['peak_megabytes']} MB" + (f", was {then['peak_megabytes']}" if earlier else "")
            print(
                f"{name}: {(now['sha256'] or 'refused')[:12]}, {memory}",
                *(f"OTHER {key}" for key in changed),
                flush=True,
            )
    options.output.write_text(json.dumps(records, indent=1))
    sys.exit(int(differs))


if __name__ == "__main__":
    main()
