#pragma once

#include <cstdint>

namespace hexport {

/// What happens before and after a model's networks, and so what it is judged by.
enum class Task : uint8_t { kTensors, kClassify, kGenerate };

/// Stored in bundles.
inline constexpr const char* kTaskNames[] = {"tensors", "classify", "generate"};
inline const char* name_of(Task task) { return kTaskNames[static_cast<int>(task)]; }

}  // namespace hexport
