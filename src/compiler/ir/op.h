#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/steps/step.h"

namespace hexport {

/// Any op, with its attributes.
class Op {
 public:
  Op() = default;
  Op(OpId id, Attributes attributes);

  template <class T>
    requires requires { T::kId; }
  Op(const T& op) : Op(T::kId, {}) {
    encode(op, [this](int64_t word) { words_.push_back(word); });
  }

  explicit operator bool() const { return kind_ != nullptr; }
  const StepKind& kind() const { return *kind_; }
  bool has(OpTrait trait) const { return kind_ != nullptr && (kind_->traits & trait) == trait; }
  Attributes attributes() const { return words_; }

  template <class T>
  bool is() const {
    return kind_ != nullptr && kind_->id == T::kId;
  }
  template <class T>
  std::optional<T> as() const {
    if (!is<T>()) return std::nullopt;
    return *decode<T>(words_);
  }

  friend bool operator==(const Op&, const Op&) = default;

 private:
  const StepKind* kind_ = nullptr;
  std::vector<int64_t> words_;
};

/// "Norm{epsilon=1e-06, center=1}".
std::string to_string(const Op& op);

}  // namespace hexport
