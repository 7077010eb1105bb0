#include "runtime/qnn/worker.h"

#include <sys/socket.h>

#include <cstring>

#include "runtime/qnn/channel.h"
#include "runtime/qnn/protocol.h"
#include "support/common/failure.h"
#include "support/platform/environment.h"
#include "support/platform/process.h"

namespace hexport::qnn {
namespace {

/// It is beside a program; below Python's module; and from a library in lib/ or lib/<triplet>/, in that prefix's bin/.
Path find_worker() {
  const Path here = installation_folder();
  for (const char* folder : {"", "bin", "../bin", "../../bin"}) {
    if (Path path = here / folder / "hexport-qnn-worker"; is_present(path)) return path;
  }
  fail("cannot start hexport-qnn-worker, which is not in or near {}\n  install hexport again", here.string());
}

class Worker final : public Driver {
 public:
  Worker(const Path& folder, const Settings& settings, Descriptor ours, const Descriptor& theirs)
      : process_({find_worker(), folder}, {{theirs.get(), kWorkerSocket}}),
        channel_(std::move(ours)),
        unsent_settings_(settings) {}

  Hardware hardware() override { return ask<Hardware>(Request::kHardware); }

  std::vector<PackagedOp> register_packages(const std::vector<OpPackage>& packages) override {
    return ask<std::vector<PackagedOp>>(Request::kRegisterPackages, packages);
  }

  std::vector<Rejection> validate(const GraphSpec& graph, const CompileOptions& options) override {
    return ask<std::vector<Rejection>>(Request::kValidate, graph, options);
  }

  Compiled compile(const GraphSpec& graph, const CompileOptions& options) override {
    return ask<Compiled>(Request::kCompile, graph, options);
  }

  ContextInfo describe(const Bytes& binary) override { return ask<ContextInfo>(Request::kDescribe, binary); }

  int load(const Bytes& binary, const std::string& graph) override { return ask<int>(Request::kLoad, binary, graph); }

  void apply_section(int graph, const Bytes& section) override { ask<bool>(Request::kApplySection, graph, section); }

  void execute(int graph, Span<const ByteSpan> inputs, Span<const Span<std::byte>> outputs) override {
    std::vector<Bytes> borrowed;
    for (const ByteSpan input : inputs) borrowed.emplace_back(nullptr, input);
    std::vector<size_t> sizes;
    for (const Span<std::byte> output : outputs) sizes.push_back(output.size());
    const auto results = ask<std::vector<Bytes>>(Request::kExecute, graph, borrowed, sizes);
    for (size_t i = 0; i < outputs.size(); ++i) std::ranges::copy(results[i].span(), outputs[i].begin());
  }

  Usage usage(int graph) override { return ask<Usage>(Request::kUsage, graph); }

 private:
  template <class Answer, class... Arguments>
  Answer ask(Request request, const Arguments&... arguments) {
    std::string activity = "starting";
    try {
      if (unsent_settings_) channel_.send(*std::exchange(unsent_settings_, std::nullopt));
      channel_.send(request, arguments...);
      for (;;) {
        const auto reply = channel_.receive<Reply>();
        if (reply == Reply::kResult) return channel_.receive<Answer>();
        if (reply == Reply::kFailure) throw Failure(channel_.receive<std::string>());
        activity = channel_.receive<std::string>();
      }
    } catch (const Channel::Closed&) {
      fail("Qualcomm's library ended while {}: {}\n  set HEXPORT_QNN_LOG=1 to see its log", activity,
           process_.wait().describe());
    }
  }

  Process process_;
  Channel channel_;
  std::optional<Settings> unsent_settings_;
};

}  // namespace

std::unique_ptr<Driver> spawn_worker(const Path& folder, const Settings& settings) {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    fail("cannot start hexport-qnn-worker: {}", std::strerror(errno));
  }
  return std::make_unique<Worker>(folder, settings, Descriptor(ends[0]), Descriptor(ends[1]));
}

}  // namespace hexport::qnn
