#pragma once

#include <optional>

#include "core/executor/bundle.h"
#include "support/common/custom_op.h"
#include "support/common/failure.h"
#include "support/platform/file.h"
#include "tasks/predictions/decoding.h"
#include "tasks/vision/preprocess.h"

namespace hexport {

class Settings;

struct Port {
  std::string name;
  Type type;
  bool varies = false;  ///< The shape of an output depends on the data, and this is the largest.
};

/// What a model takes.
struct Signature {
  std::vector<Port> inputs;
  std::optional<Preprocessing> preprocessing;  ///< If a photo can stand for its one input.
  std::vector<uint8_t> padded_axes;            ///< As in bundle.fbs. Empty if it takes only its own shapes.
  bool cuts_longer = false;                    ///< With those, for calibration: a longer input loses its end.

  /// How many photos one run takes.
  size_t batch() const { return preprocessing ? inputs[0].type.shape[0] : 1; }
};

/// A bundle with the memory that it lies in. Copies share that.
class BundleFile {
 public:
  explicit BundleFile(const Path& path) : BundleFile(map_file(path), path.string()) {}

  /// `name` is what messages call it.
  BundleFile(Bytes bytes, std::string name);

  const std::string& name() const { return name_; }
  const Bytes& bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  const Bundle& bundle() const { return bundle_; }
  const stored::Bundle* operator->() const { return &bundle_.metadata(); }

  /// Of the format; 0 if there is no header.
  uint32_t version() const;

  /// A task that this release does not know gives just the tensors.
  Task task() const;
  Decoding decoding() const;
  std::vector<std::string> labels() const;

  /// Empty for version 1.
  Settings import_options() const;

  uint32_t entry_count() const { return bundle_->entries()->size(); }
  const stored::Entry& entry(uint32_t index) const { return *bundle_->entries()->Get(index); }
  Signature signature(uint32_t entry) const;
  std::vector<Port> outputs(uint32_t entry) const;

  /// How an entry was written for the NPU: the names of htp::variations().
  std::vector<std::string> formulation(uint32_t entry) const;

  /// What an entry's Call ops name, in the order in which it runs them.
  std::vector<int64_t> callees(uint32_t entry) const;

  const stored::Callee& callee(int64_t index) const;

  /// None if that callee is something else.
  std::optional<CustomOp> custom_op(int64_t index) const;

  /// Whether any entry calls an NPU.
  bool uses_npu() const;

  /// The NPU's graphs that an entry calls, by callee.
  std::vector<std::pair<int64_t, const stored::NpuGraph*>> npu_graphs(uint32_t entry) const;

  /// One that a device has too. Fails if it is damaged.
  Bytes section(uint32_t index) const { return share(unwrap(bundle_.section(index), name_)); }

  /// Part of this bundle's memory, keeping all of it alive.
  Bytes share(ByteSpan part) const { return bytes_.part(part.data() - bytes_.data(), part.size()); }

 private:
  Bytes bytes_;
  std::string name_;
  Bundle bundle_;
};

std::vector<std::string> entry_names(const BundleFile& file);

inline constexpr const char* kBackends[] = {"auto", "cpu", "htp", "sim"};

/// Fails if the bundle cannot run where `--backend` says.
void check_backend(const BundleFile& file, std::string_view backend);

}  // namespace hexport
