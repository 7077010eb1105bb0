#pragma once

#include <set>

#include "runtime/qnn/abi_board.h"
#include "runtime/qnn/hardware.h"
#include "runtime/qnn/npu.h"
#include "runtime/qnn/op_package.h"
#include "runtime/qnn/settings.h"
#include "runtime/qnn/usage.h"

namespace hexport::qnn {

/// Contexts that take turns with one scratch buffer, which belongs to the first.
struct SpillFillGroup {
  uint64_t bytes = 0;
  Held first_context;
  std::mutex turn;
};

/// A context binary, loaded. The members are dropped in the order that the library needs.
struct Context {
  std::shared_ptr<Npu> npu;
  std::shared_ptr<SpillFillGroup> group;  ///< Null if it has a buffer of its own.
  Held handle;
  mutable std::mutex tuning_mutex;  ///< Another model's thread loads it again when it restores the link.
  std::vector<Tuning> tuning;
};

/// What all of a process's models share: Qualcomm's backend, the NPUs, and the contexts on them. Each of the last two
/// lives as long as a model uses it, and must not outlive this. Any thread may call.
class Board {
 public:
  /// The one for the libraries in `folder`.
  static std::shared_ptr<Board> open(const Path& folder);

  explicit Board(Path folder) : folder_(std::move(folder)), library_(folder_) {}

  /// Not yet started: it reads a context binary's description even where there is no NPU.
  const Library& library() const { return library_; }

  const Library& started_library();
  const Hardware& hardware();

  /// The backend takes each only once.
  void register_package(const OpPackage& package);

  /// The graphs of one binary share a context, and so their weights. The emulator plays the chip `soc_model`.
  std::shared_ptr<Context> load(const Bytes& binary, uint32_t soc_model, uint64_t spill_fill_bytes,
                                const Settings& settings);

 private:
  void survey();
  Owned create_tuned(Context& context, const Bytes& binary, Priority priority, const Owned* first_of_group) const;
  std::shared_ptr<Npu> open_npu(uint32_t index, uint32_t soc_model);
  Owned create_device(uint32_t index, uint32_t soc_model) const;
  std::shared_ptr<SpillFillGroup> join_group(uint32_t npu, uint64_t needed, uint64_t offered);

  Path folder_;
  Library library_;
  std::recursive_mutex mutex_;
  std::shared_ptr<const abi::Platform> platform_;
  Hardware hardware_;
  std::set<std::pair<std::string, std::string>> packages_;
  std::map<std::pair<uint32_t, uint32_t>, std::weak_ptr<Npu>> npus_;
  std::map<uint32_t, std::weak_ptr<SpillFillGroup>> groups_;
  std::map<std::tuple<const std::byte*, uint32_t, Priority, bool>, std::weak_ptr<Context>> contexts_;
};

}  // namespace hexport::qnn
