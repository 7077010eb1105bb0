#pragma once

// A board runs half of Qualcomm's library on the NPU itself: the skeleton, which a stub on the CPU reaches through
// FastRPC. Whatever is wrong with them, the library says only 14001.

#include <optional>

#include "platform/file.h"

namespace hexport::qnn {

/// Where boards keep the NPU's own system libraries, which a skeleton needs.
inline constexpr const char* kSystemDspFolders =
    "/usr/lib/rfsa/adsp;/usr/lib/dsp/cdsp;/vendor/lib/rfsa/adsp;/vendor/dsp/cdsp;/dsp";

/// The system's FastRPC library. Null if there is none. It stays loaded.
void* fastrpc_library();

/// Points ADSP_LIBRARY_PATH to the skeletons that go with the libraries in `folder`, unless the user has set it.
void offer_skeletons(const Path& folder);

/// What would keep the libraries in `folder` from reaching an NPU of this Hexagon version, with the remedy.
std::optional<std::string> diagnose_link(const Path& folder, uint32_t arch);

}  // namespace hexport::qnn
