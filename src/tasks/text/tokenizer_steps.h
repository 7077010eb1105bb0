#pragma once

// How tokenizer.json lays out its stages.

#include "support/json/json.h"

namespace hexport {

inline std::string step_type(const Settings& step) { return step.get<std::string>("type"); }

[[noreturn]] void refuse_step(const Settings& step, std::string_view what);

std::vector<Settings> objects_in(const Settings& parent, const std::string& key);

/// A stage is absent, one step, or a Sequence with steps under `list`.
std::vector<Settings> steps_of(const Settings& file, const std::string& stage, const std::string& list);

}  // namespace hexport
