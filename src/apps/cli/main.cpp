#include "api/jobs/survey.h"
#include "apps/cli/arguments.h"
#include "apps/runner/describe_bundle.h"

int main(int argc, char** argv) {
  using namespace hexport::cli;
  return run_program(argc, argv, parse_arguments, [](const std::exception& error) {
    const auto* obstructed = dynamic_cast<const hexport::Obstructed*>(&error);
    return obstructed != nullptr ? Json{{"obstacles", to_json(obstructed->obstacles)}} : Json::object();
  });
}
