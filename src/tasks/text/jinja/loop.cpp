#include "tasks/text/jinja/loop.h"

#include <utility>

#include "support/common/failure.h"
#include "tasks/text/jinja/operators.h"

namespace hexport::jinja {

std::optional<Value> Loop::attribute(std::string_view name) {
  const int64_t length = std::ssize(items_), left = length - index_ - 1;
  if (name == "first") return index_ == 0;
  if (name == "last") return left == 0;
  if (name == "index") return index_ + 1;
  if (name == "index0") return index_;
  if (name == "revindex") return left + 1;
  if (name == "revindex0") return left;
  if (name == "length") return length;
  if (name == "depth") return depth_ + 1;
  if (name == "depth0") return depth_;
  if (name == "previtem" && index_ > 0) return items_[index_ - 1];
  if (name == "nextitem" && left > 0) return items_[index_ + 1];
  if (name == "cycle") {
    return context_.function([this](Call& call) {
      if (call.positional.empty()) fail("loop.cycle needs an item");
      return call.positional[index_ % call.positional.size()];
    });
  }
  if (name != "changed") return std::nullopt;
  return context_.function([this](Call& call) {
    const Value seen = tuple_of(call.positional);
    return compare("!=", std::exchange(last_seen_, seen), seen, context_);
  });
}

}  // namespace hexport::jinja
