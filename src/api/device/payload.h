#pragma once

// The files of this host that a device needs.

#include "api/device/parcel.h"
#include "support/platform/file.h"

namespace hexport::device {

/// What a device's programs are built for.
enum class System : uint8_t { kX86Linux, kArmLinux, kArmAndroid };

std::string_view name_of(System system);

/// This host's own.
System host_system();

/// $HEXPORT_RUNNER, else the one installed or built with this program. Fails, saying how to get it, if there is none.
Path find_runner(System system);

/// The runner, and on x86-64 the worker that it starts.
Kit runner_kit(System system);

/// The folder that holds that system's libQnnHtp.so. Fails, saying how to get it, if there is none.
Path find_libraries(System system);

/// Within its kit, the folder of libQnnHtp.so.
inline constexpr std::string_view kLibraryFolder = "qnn";

/// Qualcomm's libraries, all from one release: the emulator, or a board's with the stub and skeleton for HTP v`arch`.
Kit library_kit(System system, uint32_t arch);

}  // namespace hexport::device
