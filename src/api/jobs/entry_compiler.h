#pragma once

#include "api/jobs/compile.h"
#include "api/jobs/survey.h"
#include "compiler/pipeline/quantize_model.h"
#include "compiler/simulator/host_machine.h"

namespace hexport::api {

/// Makes a bundle's entry of a model at each of its sizes, and checks it once the bundle is written.
class EntryCompiler {
 public:
  /// Refuses bad options, then imports the model and refuses one that the target cannot run. Both are borrowed.
  EntryCompiler(const CompileOptions& options, Reporter& reporter);

  const std::vector<Component>& models() const { return intake_.models; }
  const Machine& machine() const { return machine_; }

  /// All that a bundle says of the model, with no entries yet.
  BundleContents describe() const;

  /// For an NPU the report is complete, since an entry that fails its check is built again another way.
  EntryReport add_entry(size_t index, const Dataset& data, BundleContents& contents);

  /// Loads the entry from the finished bundle, and on a CPU runs it as a user would.
  void check(const BundleFile& bundle, uint32_t entry, const Component& model, const Dataset& data,
             EntryReport& report);

 private:
  EntryReport fill_in(BundleEntry& entry, Tuned tuned, const Referee& referee, BundleContents& contents);

  const CompileOptions& options_;
  Reporter& reporter_;
  Goal goal_;
  HostMachine machine_;
  std::optional<NpuBuild> npu_;
  Intake intake_;
  Survey survey_;
};

}  // namespace hexport::api
