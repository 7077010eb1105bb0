#pragma once

#include <functional>
#include <stop_token>

#include "compiler/ir/graph.h"
#include "support/platform/file.h"

namespace hexport {

/// Of their ops, encodings and weights.
uint64_t fingerprint_of(Span<const Graph> graphs);

/// What a long job has finished, in files in the user's cache, from which the same job can go on if this one is
/// cancelled or killed. When it ends in any other way they are removed, as are those that others left a week ago.
///
/// A job and each of its results go by a text, which must spell out all that they depend on.
class Checkpoints {
 public:
  /// What the cache will not take waits in the folder of `beside`, for this job alone.
  Checkpoints(std::string_view job, Path beside);
  Checkpoints(const Checkpoints&) = delete;
  Checkpoints& operator=(const Checkpoints&) = delete;
  ~Checkpoints();

  /// Both give it mapped, so it takes no memory until it is read.
  std::optional<Bytes> find(std::string_view what) const;
  Bytes keep(std::string_view what, const std::function<void(OutputFile&)>& write) const;

  void forget(std::string_view what) const;

  template <class T>
  void keep_items(std::string_view what, const std::vector<T>& items) const {
    keep(what, [&](OutputFile& file) { file.write(std::as_bytes(std::span(items))); });
  }

  template <class T>
  static std::vector<T> items_in(const Bytes& bytes) {
    static_assert(std::is_trivially_copyable_v<T>);
    const Span<const T> items(reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T));
    return {items.begin(), items.end()};
  }

 private:
  Path folder_, beside_;
  std::stop_token cancelled_;
};

}  // namespace hexport
