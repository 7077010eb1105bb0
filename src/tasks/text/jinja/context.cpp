#include "tasks/text/jinja/context.h"

#include <algorithm>

#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::jinja {
namespace {

class Function final : public Object {
 public:
  explicit Function(std::function<Value(Call&)> body) : body_(std::move(body)) {}
  Value call(Call& call) override { return body_(call); }

 private:
  std::function<Value(Call&)> body_;
};

}  // namespace

void Context::spend(int64_t steps) {
  spent_ += steps;
  if (spent_ > allowance_) fail("it exceeds the limit of {} steps", allowance_);
}

Value Context::function(std::function<Value(Call&)> body) { return make<Function>(std::move(body)); }

Value Call::only(const char* name) const {
  if (positional.empty() && keywords.size() == 0) fail("a call lacks the argument '{}'", name);
  return bind(name)[0];
}

int64_t Call::weight() const {
  int64_t total = 0;
  for (const Value& value : positional) total += value.weight();
  for (const auto& [name, value] : keywords) total += value.weight();
  return total;
}

void Call::bind_to(std::span<const std::string_view> names, std::span<Value> values) const {
  if (positional.size() > names.size())
    fail("it gives {} to a function that takes {}", counted(positional.size(), "argument"), names.size());
  std::ranges::copy(positional, values.begin());
  for (const auto& [name, value] : keywords) {
    const auto found = std::ranges::find(names.subspan(positional.size()), name.text().view());
    if (found == names.end()) fail("a call has the unexpected argument '{}'", name.text().view());
    values[found - names.begin()] = value;
  }
}

}  // namespace hexport::jinja
