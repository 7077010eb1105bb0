"""Prints what guessing gains where a reply repeats its prompt, and what it costs where it does not."""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

PASSAGE = (
    "The harbour town wakes before dawn. Fishing boats slip past the old stone lighthouse, and the baker on Mill "
    "Street sets out her first trays of bread. By eight the market square is full of stalls that sell apples, rope, "
    "cheese and secondhand books. In the afternoon the tide goes out, and children search the rock pools for crabs "
    "until their parents call them home for supper."
)
PROMPTS = {
    "repeat": f"Repeat this passage word for word:\n\n{PASSAGE}",
    "edit": f"Copy this passage, but change 'bread' to 'pastries' and 'crabs' to 'shells':\n\n{PASSAGE}",
    "story": "Write a short story about a robot that learns to paint.",
    "explain": "Explain why the sky is blue.",
}


def generate(hexport: Path, bundle: Path, prompt: str, *flags: str) -> dict[str, Any]:
    command = [str(hexport), "generate", str(bundle), "--prompt", prompt, "--max-tokens", "128", "--json", *flags]
    return dict(json.loads(subprocess.run(command, check=True, capture_output=True).stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--hexport", type=Path, default=Path("build/release/hexport"))
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--temperature", default="0")
    options = parser.parse_args()
    print("| Prompt | Tokens a step | Tokens/s | Without guessing |\n|---|---|---|---|")
    for name, prompt in PROMPTS.items():
        common = (options.hexport, options.bundle, prompt, "--temperature", options.temperature)
        turns = [(generate(*common), generate(*common, "--no-guess")) for _ in range(options.turns)]
        if any(guessed["tokens"] != plain["tokens"] for guessed, plain in turns):
            raise SystemExit(f"guessing changed the reply to '{name}'")
        ours, theirs = (statistics.median(turn[side]["decode_tokens_per_s"] for turn in turns) for side in (0, 1))
        print(f"| {name} | {turns[0][0]['tokens_per_step']:.2f} | {ours:.0f} | {theirs:.0f} |")


if __name__ == "__main__":
    main()
