#include "runtime/qnn/usage.h"

#include <algorithm>

#include "support/common/failure.h"

namespace hexport::qnn {

Tuning try_tuning(std::string name, const std::function<void()>& work) {
  try {
    work();
    return {std::move(name)};
  } catch (const Failure& failure) {
    const std::string_view message = failure.what();
    return {std::move(name), std::string(message.substr(0, message.find('\n')))};
  }
}

void Usage::add(const Usage& graph) {
  shared_buffers &= graph.shared_buffers;
  recoveries = graph.recoveries;
  layers.insert(layers.end(), graph.layers.begin(), graph.layers.end());
  for (const Tuning& asked : graph.tuning) {
    const auto known = std::ranges::find(tuning, asked.name, &Tuning::name);
    if (known == tuning.end()) {
      tuning.push_back(asked);
    } else if (known->refusal.empty()) {
      *known = asked;
    }
  }
}

}  // namespace hexport::qnn
