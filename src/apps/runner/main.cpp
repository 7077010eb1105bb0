#include <variant>

#include "api/answers/describe_bundle.h"
#include "apps/runner/command_line.h"

int main(int argc, char** argv) {
  using namespace hexport;
  cli::CommandLine program("hexport-runner", "Runs hexport's bundles, and QNN context binaries, on a device.");
  program.add_running<api::DeviceSessions, api::load_on_device>(
      [](const api::InspectOptions& options, Reporter&) { return api::inspect_file(options.file); });
  program.add(
      "probe", "Report the CPU, the SoC and what Qualcomm's libraries need",
      +[](const std::monostate&, Reporter&) { return api::probe(); });
  return program.run(argc, argv);
}
