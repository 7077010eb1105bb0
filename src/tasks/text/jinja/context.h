#pragma once

#include <array>
#include <span>

#include "tasks/text/jinja/limits.h"
#include "tasks/text/jinja/value.h"

namespace hexport::jinja {

/// What one run of a template has: its allowance of steps, and its objects. Those may refer to each other in circles,
/// so they all live until it ends.
class Context {
 public:
  explicit Context(int64_t steps) : allowance_(steps) {}

  /// Fails once the allowance is gone.
  void spend(int64_t steps);

  template <class T, class... Args>
  T* make(Args&&... args) {
    spend(1 + sizeof(T) / kBytesPerStep);
    auto object = std::make_unique<T>(std::forward<Args>(args)...);
    T* const made = object.get();
    objects_.push_back(std::move(object));
    return made;
  }

  Value function(std::function<Value(Call&)> body);

 private:
  int64_t allowance_, spent_ = 0;
  std::vector<std::unique_ptr<Object>> objects_;
};

/// The arguments of a function, a filter, a test or a method.
struct Call {
  Context& context;
  Values positional;
  Dict keywords;

  /// A value for each of the parameters, undefined where none was given. Fails on any other argument.
  template <class... Names>
  std::array<Value, sizeof...(Names)> bind(Names... names) const {
    std::array<Value, sizeof...(Names)> values;
    bind_to(std::array<std::string_view, sizeof...(Names)>{names...}, values);
    return values;
  }

  /// The argument of a function that needs just one.
  Value only(const char* name) const;

  int64_t weight() const;

 private:
  void bind_to(std::span<const std::string_view> names, std::span<Value> values) const;
};

}  // namespace hexport::jinja
