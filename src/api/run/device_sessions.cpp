#include "api/run/device_sessions.h"

#include "api/answers/describe_npu_usage.h"
#include "runtime/qnn/sdk.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

double time_run(Session& session) {
  const Stopwatch stopwatch;
  session.run();
  return stopwatch.milliseconds();
}

}  // namespace

uint32_t entry_of_size(const BundleFile& file, ImageSize size) {
  const std::string wanted = fmt::format("{}x{}", size.width, size.height);
  const std::vector<std::string> names = entry_names(file);
  const auto found = std::ranges::find(names, wanted);
  if (found == names.end()) {
    fail("{} was compiled for {}\n  compile the model again with --size {}", file.name(), join(names), wanted);
  }
  return static_cast<uint32_t>(found - names.begin());
}

DeviceSessions::DeviceSessions(const SessionOptions& options)
    : options_(options),
      file_(timed(timing_.load_ms, [&] { return open_runnable(options.bundle, options.graph, options.native); })) {
  check_backend(file_, options.backend);
  if (options.size) chosen_ = entry_of_size(file_, *options.size);
}

uint32_t DeviceSessions::entry_for(const InputFile& input) const {
  return chosen_ ? *chosen_ : input.best_entry(file_);
}

Session& DeviceSessions::load(uint32_t entry, uint32_t npu, size_t copy) {
  if (options_.backend == "sim") {
    throw UsageError("the simulator models the NPU's arithmetic, not its speed, and only on a host's files");
  }
  if (const auto loaded = sessions_.find({entry, npu, copy}); loaded != sessions_.end()) return loaded->second;
  qnn::Settings settings = options_.npu;
  settings.npu = npu;
  const auto emplace = [&] {
    return sessions_.try_emplace({entry, npu, copy}, file_, entry, options_.threads, options_.extensions, settings)
        .first;
  };
  return timed(timing_.load_ms, emplace)->second;
}

std::vector<Session*> DeviceSessions::for_stream(uint32_t entry, bool every_npu) {
  const uint32_t first = every_npu ? 0 : options_.npu.npu;
  Session& session = load(entry, first);
  if (!session.uses_npu()) return {&session};
  const size_t npus = every_npu ? std::max<size_t>(session.npu_count(), 1) : 1;
  std::vector<Session*> all;
  while (all.size() < npus * kSessionsForAnNpu)
    all.push_back(&load(entry, first + all.size() % npus, all.size() / npus));
  return all;
}

std::vector<Tensor> DeviceSessions::run(uint32_t entry, const std::vector<Tensor>& inputs) {
  Session& session = (*this)[entry];
  session.set_inputs(inputs);
  timing_.add_run(time_run(session));
  return session.copy_outputs();
}

void DeviceSessions::repeat(uint32_t entry, int runs, Reporter& reporter) {
  Session& session = (*this)[entry];
  timing_.steady_ms.clear();
  for (int done = 0; done < runs; ++done) {
    reporter.progress("timing", done, runs, Reporter::Unit::kItems);
    timing_.add_run(time_run(session));
  }
  reporter.progress("timing", runs, runs, Reporter::Unit::kItems);
}

Backend DeviceSessions::backend() const {
  const Session& session = sessions_.begin()->second;  // Entries for photos come before those for their texts.
  if (session.uses_npu()) return {"htp", qnn::kEmulated, session.describe_backend()};
  return {"cpu", false, session.describe_backend(), session.isa(), session.threads()};
}

void DeviceSessions::describe_usage(uint32_t entry, Answer& answer, Reporter& reporter) const {
  std::optional<qnn::Usage> usage;
  for (const auto& [place, session] : sessions_) {
    if (std::get<0>(place) != entry || !session.uses_npu()) continue;
    if (!usage) usage = {.shared_buffers = true};
    usage->add(session.npu_usage());
  }
  if (!usage) return;
  describe_npu_usage(*usage, qnn::kEmulated, answer);
  warn_of_slow_clocks(*usage, reporter);
}

}  // namespace hexport::api
