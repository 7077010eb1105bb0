// hexport-qnn-worker FOLDER: runs Qualcomm's libraries for the hexport that started it.

#include <fcntl.h>
#include <poll.h>

#include <thread>

#include "runtime/qnn/channel.h"
#include "runtime/qnn/local_driver.h"
#include "runtime/qnn/protocol.h"
#include "support/common/failure.h"
#include "support/platform/environment.h"

namespace hexport::qnn {
namespace {

class Server {
 public:
  explicit Server(Path folder) : folder_(std::move(folder)) {}

  void serve_one() {
    const auto request = channel_.receive<Request>();
    try {
      answer(request);
    } catch (const Failure& failure) {
      channel_.send(Reply::kFailure, std::string(failure.what()));
    }
  }

 private:
  void answer(Request request) {
    if (request == Request::kExecute) return execute();
    if (request == Request::kHardware) return reply(driver().hardware());
    if (request == Request::kUsage) return reply(driver().usage(channel_.receive<int>()));
    if (request == Request::kApplySection) {
      const auto graph = channel_.receive<int>();
      const auto section = channel_.receive<Bytes>();
      driver().apply_section(graph, section);
      return reply(true);
    }
    if (request == Request::kRegisterPackages) {
      const auto packages = channel_.receive<std::vector<OpPackage>>();
      return reply(driver().register_packages(packages));
    }
    if (request == Request::kValidate || request == Request::kCompile) {
      const auto graph = channel_.receive<GraphSpec>();
      const auto options = channel_.receive<CompileOptions>();
      if (request == Request::kValidate) return reply(driver().validate(graph, options));
      return reply(driver().compile(graph, options));
    }
    const auto binary = channel_.receive<Bytes>();
    if (request == Request::kDescribe) return reply(driver().describe(binary));
    const auto graph = channel_.receive<std::string>();
    reply(driver().load(binary, graph));
  }

  void execute() {
    const auto graph = channel_.receive<int>();
    const auto inputs = channel_.receive<std::vector<Bytes>>();
    std::vector<ByteSpan> input_spans;
    std::ranges::transform(inputs, std::back_inserter(input_spans), &Bytes::span);
    std::vector<Bytes> outputs;
    std::vector<Span<std::byte>> output_spans;
    for (const size_t size : channel_.receive<std::vector<size_t>>()) {
      const auto memory = allocate_aligned(size);
      outputs.emplace_back(memory, output_spans.emplace_back(memory.get(), size));
    }
    announce("emulating the graph");
    driver().execute(graph, input_spans, output_spans);
    reply(outputs);
  }

  void reply(const auto& result) { channel_.send(Reply::kResult, result); }
  void announce(const std::string& activity) { channel_.send(Reply::kAnnouncement, activity); }

  /// Opened for the first request, so that a failure to load has a request to answer.
  Driver& driver() {
    if (!driver_)
      driver_ = open_local_driver(folder_, settings_, [this](const std::string& activity) { announce(activity); });
    return *driver_;
  }

  Path folder_;
  Channel channel_{Descriptor(kWorkerSocket)};
  Settings settings_ = channel_.receive<Settings>();
  std::unique_ptr<Driver> driver_;
};

/// A compile takes minutes, and must not outlive a hexport that was killed.
void exit_when_abandoned() {
  pollfd socket{kWorkerSocket, POLLRDHUP};
  while (::poll(&socket, 1, -1) < 0) {
  }
  std::_Exit(0);
}

}  // namespace
}  // namespace hexport::qnn

int main(int argc, char** argv) {
  using namespace hexport;
  if (argc != 2) {
    std::fputs("hexport starts this program itself, to keep Qualcomm's libraries out of its own process.\n", stderr);
    return 2;
  }
  // The library prints to standard output, which belongs to hexport's JSON.
  ::dup2(environment("HEXPORT_QNN_LOG") ? STDERR_FILENO : ::open("/dev/null", O_WRONLY), STDOUT_FILENO);
  try {
    std::thread(qnn::exit_when_abandoned).detach();
    for (qnn::Server server(argv[1]);;) server.serve_one();
  } catch (const std::exception&) {
    std::_Exit(1);
  }
}
