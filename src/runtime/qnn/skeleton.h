#pragma once

// A board runs half of Qualcomm's library on the NPU itself: the skeleton, which a stub on the CPU reaches through
// FastRPC. Whatever is wrong with them, the library says only 14001.

#include <optional>
#include <vector>

#include "support/platform/file.h"

namespace hexport::qnn {

/// Where boards keep the NPU's own system libraries, which a skeleton needs.
inline constexpr const char* kSystemDspFolders =
    "/usr/lib/rfsa/adsp;/usr/lib/dsp/cdsp;/vendor/lib/rfsa/adsp;/vendor/dsp/cdsp;/dsp";

/// They list, with semicolons, where FastRPC looks for the NPU's libraries before its own folders. Releases that know
/// the first ignore the second whenever the first is set, even to nothing.
inline constexpr const char* kSkeletonVariables[] = {"DSP_LIBRARY_PATH", "ADSP_LIBRARY_PATH"};

/// The system's FastRPC library. Null if there is none. It stays loaded.
void* fastrpc_library();

/// Puts the skeletons that go with the libraries in `folder` first in both variables, since any other release's would
/// not match the stub. What either held stays in both.
void offer_skeletons(const Path& folder);

/// Those of the board maker's files that this NPU needs, and that are nowhere that FastRPC is known to look: its shell,
/// and the C++ runtime that the skeletons link to.
std::vector<std::string> missing_system_files(uint32_t npu);

/// What would keep the libraries in `folder` from reaching an NPU of this Hexagon version, with the remedy.
std::optional<std::string> diagnose_link(const Path& folder, uint32_t arch);

}  // namespace hexport::qnn
