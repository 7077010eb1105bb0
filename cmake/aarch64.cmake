# Cross-compiles for 64-bit Arm Linux, against Debian's :arm64 packages; `scripts/install-deps --cross` installs them.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

# The oldest that a board has: Cortex-A72 lacks even LSE's atomics. Kernels that need more are chosen at run time.
set(CMAKE_CXX_FLAGS_INIT -march=armv8-a)

set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)

# Tests run on a core for each instruction set: neon, dotprod and i8mm.
set(HEXPORT_EMULATED_CPUS cortex-a72 cortex-a76 max)
