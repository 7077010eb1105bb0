#pragma once

#include <memory>

#include "core/base/isa.h"
#include "core/executor/executor.h"
#include "runtime/qnn/settings.h"
#include "runtime/qnn/usage.h"
#include "runtime/sessions/bundle_file.h"
#include "runtime/sessions/byte_inputs.h"
#include "runtime/sessions/extensions.h"
#include "runtime/sessions/range_guards.h"
#include "support/platform/thread_pool.h"

namespace hexport {

class Callees;

/// The most that a user may ask for: more than any machine that this is for has cores.
inline constexpr int kMaxThreads = 256;

/// One entry of a bundle, ready to run where it was compiled for. All its memory is taken here, and none during a run.
class Session {
 public:
  /// With 0 threads, one for each core. If the settings name CPUs, the calling thread stays on them from here on.
  Session(BundleFile file, uint32_t entry, int threads = 0, const Extensions& extensions = {},
          const qnn::Settings& settings = {});
  ~Session();

  bool uses_npu() const;
  Isa isa() const { return isa_; }
  int threads() const { return pool_.workers(); }

  /// How many NPUs the settings could have chosen from. 0 if it uses none.
  size_t npu_count() const;

  /// With the model's own layers, the costliest first, if the settings ask for them.
  qnn::Usage npu_usage() const;

  /// In words: "the CPU (avx2, 2 threads)".
  std::string describe_backend() const;

  /// Copies in a tensor for each of the signature's inputs.
  void set_inputs(const std::vector<Tensor>& inputs);
  void run();
  std::vector<Tensor> copy_outputs() const;

  /// A run without its checks, which gives the milliseconds of each of the program's nodes.
  std::vector<double> run_and_time_nodes();

  /// What the choices at the end of a model were made from. None if it has no such end.
  std::vector<Tensor> copy_witnesses() const;

  /// Valid until the next run.
  View output(size_t index) const { return executor_.output(index); }

  /// For timing on made-up inputs: nothing that the NPU would clip is refused from now on.
  void ignore_ranges() { guards_.clear(); }

  /// All three.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);

 private:
  void run_nodes(uint32_t first, uint32_t end);

  BundleFile file_;
  const stored::Graph& program_;
  std::vector<int64_t> index_limits_;
  std::map<size_t, ByteInput> byte_inputs_;
  Isa isa_;
  ThreadPool pool_;
  std::unique_ptr<Callees> callees_;
  std::shared_ptr<std::byte> memory_;
  Executor executor_;
  RangeGuards guards_;
};

}  // namespace hexport
