#pragma once

#include "tasks/text/jinja/context.h"

namespace hexport::jinja {

/// The variable `loop`.
class Loop final : public Object {
 public:
  /// `recurse` runs the loop's statement again, a level deeper, on the items that it is called with.
  Loop(Values items, int64_t depth, std::function<Value(const Value&)> recurse, Context& context)
      : items_(std::move(items)), depth_(depth), recurse_(std::move(recurse)), context_(context) {}

  /// Moves to the next item, at first to the first. Null after the last.
  const Value* advance() { return index_ + 1 < std::ssize(items_) ? &items_[++index_] : nullptr; }

  std::optional<Value> attribute(std::string_view name) override;
  Value call(Call& call) override { return recurse_(call.only("iterable")); }

 private:
  Values items_;
  int64_t depth_, index_ = -1;
  std::function<Value(const Value&)> recurse_;
  Context& context_;
  Value last_seen_;  // By `changed`.
};

}  // namespace hexport::jinja
