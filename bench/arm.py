"""Estimates how near the Arm kernels' inner loops come to each core's peak, with llvm-mca. No Arm machine is needed.

The loops are read from the aarch64 preset's build. The peak is the rate at which LLVM's model of a core can issue a
loop's multiplications alone. The model takes every load to hit the first-level cache.
"""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[1] / "build/aarch64/src/libhexport_kernels.a"
TURNS = 500  # Enough that filling the pipeline is under 1% of the cycles.
HEADINGS = ["Inner loop", "Core", "Products a cycle", "Peak", "Of peak"]

# LLVM 19 would model Cortex-A76 and A78 as the much older A57. Neoverse N1 is the A76's twin, and has its own model.
CORES = {
    "cortex-a72": "Cortex-A72",
    "neoverse-n1": "Neoverse N1 (for Cortex-A76, A78)",
    "neoverse-n2": "Neoverse N2 (for Cortex-A710)",
    "neoverse-v1": "Neoverse V1 (for Cortex-X1)",
    "neoverse-v2": "Neoverse V2 (for Cortex-X3)",
}


@dataclass(frozen=True)
class Kernel:
    name: str
    function: str  # A pattern for the name of its tallest tile.
    multiply: str  # A pattern for the instructions that do the work,
    products: int  # and how many products each of them adds.
    cores: tuple[str, ...]  # Those that would choose it.


KERNELS = [
    Kernel("f32, neon", r"multiply_across<.*arm::.*FloatWords<.*>, 6, 1>", "fmla", 4, tuple(CORES)),
    Kernel("int8, neon", r"multiply_pairs<.*WideningStep, 3>", "smull|smlal", 8, ("cortex-a72",)),
    Kernel("int8, dotprod", r"multiply_pairs<.*DotStep, 6>", "sdot", 16, ("neoverse-n1",)),
    Kernel(
        "int8, i8mm", r"multiply_pairs<.*MatrixStep, 6>", "usmmla", 32, ("neoverse-n2", "neoverse-v1", "neoverse-v2")
    ),
    Kernel("depthwise int8, neon", r"sum_outputs<.*arm::.*::Simd, 7>", "smull", 8, ("cortex-a72",)),
    Kernel("depthwise int8, dotprod and i8mm", r"sum_outputs<.*DotSimd, 7>", "sdot", 16, tuple(CORES)[1:]),
]


@dataclass(frozen=True)
class Row:
    kernel: str
    core: str
    products_per_cycle: float
    peak_per_cycle: float

    def cells(self) -> list[str]:
        """Under HEADINGS."""
        ours, peak = self.products_per_cycle, self.peak_per_cycle
        return [self.kernel, self.core, f"{ours:.1f}", f"{peak:.0f}", f"{ours / peak:.0%}"]


def output_of(*command: str | Path, given: str = "") -> str:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout


def multiplications(kernel: Kernel, instructions: list[str]) -> list[str]:
    return [line for line in instructions if re.match(kernel.multiply, line)]


def inner_loop(listing: str, kernel: Kernel) -> list[str]:
    """The shortest run from a branch's target back down to the branch that has multiplications."""
    function = re.search(rf"^\w+ <[^\n]*{kernel.function}[^\n]*>:\n((?:.+\n)+)", listing, re.MULTILINE)
    if function is None:
        raise SystemExit(f"the library has no function like {kernel.function}")
    code = {int(at, 16): text for at, text in re.findall(r"^ *(\w+):\t(.*)", function[1], re.MULTILINE)}
    loops = []
    for end, text in code.items():
        if branch := re.match(r"(b\.\w+)\t(\w+) ", text):
            body = [line for at, line in code.items() if int(branch[2], 16) <= at < end]
            loops.append([*body, f"{branch[1]} ."])
    return min((loop for loop in loops if multiplications(kernel, loop)), key=len)


def simulate(instructions: list[str], core: str) -> dict[str, float]:
    flags = ["-mtriple=aarch64", f"-mcpu={core}", f"-iterations={TURNS}", "-json"]
    report = json.loads(output_of("llvm-mca-19", *flags, given="\n".join(instructions)))
    return dict(report["CodeRegions"][0]["SummaryView"])


def estimate(library: Path = LIBRARY) -> list[Row]:
    """A row for each kernel on each core that would choose it."""
    if not library.is_file():
        raise SystemExit(f"there is no {library}: run `cmake --preset aarch64 && cmake --build --preset aarch64`")
    listing = output_of("aarch64-linux-gnu-objdump", "--disassemble", "--demangle", "--no-show-raw-insn", library)
    rows = []
    for kernel in KERNELS:
        loop = inner_loop(listing, kernel)
        work = multiplications(kernel, loop)
        products = len(work) * kernel.products
        for core in kernel.cores:
            cycles = simulate(loop, core)["TotalCycles"] / TURNS
            least = simulate(work, core)["BlockRThroughput"]
            rows.append(Row(kernel.name, CORES[core], products / cycles, products / least))
    return rows
