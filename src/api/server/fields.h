#pragma once

#include <set>

#include "api/answers/answer.h"
#include "support/common/failure.h"

namespace hexport::api {

/// An object in a request. A null counts as absent, and a field of the wrong type is a UsageError that names it.
class Fields {
 public:
  /// The object is borrowed. `place` leads to it, as "messages[0]" does, or is empty.
  explicit Fields(const Json& object, std::string place = "");

  /// Null if it is absent.
  const Json* find(const std::string& key);

  /// For bool, int64_t, double and std::string.
  template <class T>
  std::optional<T> get(const std::string& key);

  template <class T>
  T need(const std::string& key) {
    std::optional<T> value = get<T>(key);
    if (!value) refuse(key, "is missing");
    return std::move(*value);
  }

  std::optional<int64_t> integer(const std::string& key, int64_t least, int64_t most);
  std::optional<Fields> object(const std::string& key);
  Fields need_object(const std::string& key);
  std::vector<Fields> objects(const std::string& key);

  /// One string, or a list of them.
  std::vector<std::string> strings(const std::string& key);

  /// For a field that hexport can follow only at its default.
  void allow_only(const std::string& key, const Json& value);

  /// Refuses any field that has not been asked for, and is not among these.
  void finish(std::initializer_list<std::string_view> harmless = {}) const;

  [[noreturn]] void refuse(const std::string& key, std::string_view why) const;

  const Json& json() const { return object_; }

 private:
  std::string name_of(const std::string& key) const { return place_.empty() ? key : place_ + "." + key; }

  const Json& object_;
  std::string place_;
  std::set<std::string> asked_;
};

/// The bytes of a `data:` URL in base64. Any other URL is refused: the server fetches nothing, and reads no file.
Bytes bytes_of_data_url(std::string_view url);

}  // namespace hexport::api
