#pragma once

#include <map>

#include "support/json/json.h"

namespace hexport {

/// The keywords that hold for one value of a JSON schema, from however many of its objects. Annotations are left out.
class Keywords {
 public:
  /// Fails on a keyword that is not enforced, by itself or beside those that are here. The schema is borrowed.
  void add(const OrderedJson& schema);

  bool empty() const { return given_.empty() && !forbids_all_; }
  bool forbids_all() const { return forbids_all_; }

  /// Null if it is absent. `take` removes it, and each fails unless it has this type, if one is named.
  const OrderedJson* find(std::string_view name, std::string_view type = {}) const;
  const OrderedJson* take(std::string_view name, std::string_view type = {});

  int32_t count(std::string_view name, int32_t fallback) const;

  /// Those that `type` names. Without it, those that the other keywords are about, or else all.
  std::vector<std::string_view> types() const;

  /// Whether a keyword limits values of this type.
  bool limits(std::string_view type) const;

 private:
  std::map<std::string_view, const OrderedJson*> given_;
  bool forbids_all_ = false;
};

/// As a schema's `type` names it: a whole number is an "integer".
std::string_view schema_type_of(const OrderedJson& value);

}  // namespace hexport
