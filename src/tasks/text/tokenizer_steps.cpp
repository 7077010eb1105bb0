#include "tasks/text/tokenizer_steps.h"

#include "support/common/failure.h"

namespace hexport {

void refuse_step(const Settings& step, std::string_view what) { fail("{}: {} is not supported", step.source(), what); }

std::vector<Settings> objects_in(const Settings& parent, const std::string& key) {
  std::vector<Settings> objects;
  for (Json& object : parent.get<std::vector<Json>>(key, {})) {
    objects.emplace_back(std::move(object), fmt::format("{}: \"{}\"[{}]", parent.source(), key, objects.size()));
  }
  return objects;
}

std::vector<Settings> steps_of(const Settings& file, const std::string& stage, const std::string& list) {
  constexpr size_t kMostSteps = 16;  // Models have up to six, and each may lengthen the text.
  if (!file.has(stage)) return {};
  const Settings step = file.section(stage);
  std::vector<Settings> steps = step_type(step) == "Sequence" ? objects_in(step, list) : std::vector{step};
  if (steps.size() > kMostSteps) fail("{} exceeds the limit of {} steps", step.source(), kMostSteps);
  return steps;
}

}  // namespace hexport
