#include <variant>

#include "apps/runner/command_line.h"

namespace hexport::cli {
namespace {

class RunnerParser : public CommandLine {
 public:
  RunnerParser() : CommandLine("hexport-runner", "Runs hexport's bundles, and QNN context binaries, on a device.") {
    add_run(run_command<DeviceSessions>);
    add_bench();
    add_generate(generate_command<load_on_device>);
    add_inspect([](const Path& file, Reporter&) { return inspect_file(file); });
    add<std::monostate>(app_, "probe", "Report the CPU, the SoC and what Qualcomm's libraries need",
                        [](const std::monostate&, Reporter&) { return probe_command(); });
  }
};

}  // namespace
}  // namespace hexport::cli

int main(int argc, char** argv) {
  using namespace hexport::cli;
  return run_program(argc, argv,
                     [](int count, const char* const* words) { return RunnerParser().parse(count, words); });
}
