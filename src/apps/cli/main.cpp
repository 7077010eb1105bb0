#include "api/job_flags/job_flags.h"
#include "api/jobs/describe/describe.h"
#include "api/jobs/host_sessions.h"
#include "apps/runner/command_line.h"

int main(int argc, char** argv) {
  using namespace hexport::api;
  hexport::cli::CommandLine program(
      "hexport", "Takes trained models to Qualcomm's Hexagon NPU or to any CPU, and checks the answers.");
  program.add_group("sdk", "Manage Qualcomm's libraries");
  program.add("sdk install", "Get Qualcomm's libraries, for this host and for boards", install_libraries);
  program.add("check", "List all that would stop a model from compiling", check_model);
  program.add("compile", "Compile a model into a bundle for an NPU or a CPU", compile);
  program.add("verify", "Compare a bundle with its float model, layer by layer", verify);
  program.add_running<HostSessions, load_on_host>(inspect);
  program.add("export", "Write a bundle in a form that other runtimes take", export_bundle);
  program.add("doctor", "Check that this host, or a device, is ready", doctor);
  program.add("deploy", "Run and time a model on a device, and fetch and check its outputs", deploy);
  program.add("fit", "Train a small dense network, or a backbone's head", fit_network);
  program.add("op-package", "Start a plug-in and a QNN package for the operators that are missing", op_package);
  return program.run(argc, argv, details_of);
}
