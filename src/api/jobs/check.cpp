#include "api/jobs/check.h"

#include "compiler/pipeline/audit/rehearsal.h"
#include "compiler/pipeline/vet_batch.h"
#include "compiler/simulator/host_machine.h"
#include "models/intake/read_model.h"

namespace hexport::api {

CheckReport check_model(const ModelOptions& options, Reporter& reporter) {
  const Model model = read_model(options, reporter);
  const Target target = find_target(options.target);
  CheckReport report{survey(model, options), options.model, target.name,
                     resolve_precision(target, options.precision, model.components.back().is_staged())};
  HostMachine machine(0);
  machine.call = std::bind_front(&Model::call, &model);
  for (const Component& component : model.components) {
    if (!report.obstacles.empty() || component.is_staged()) break;
    try_out([&] { vet_batch(component, machine); }, {.node = component.name, .op = "batch"}, report.obstacles);
    if (!report.asked_validator || !model.custom_ops.empty()) continue;
    try_out(
        [&] {
          rehearse(component, htp::precision_named(resolve_precision(target, precision_for(model, component, options))),
                   {*target.chip, 0, 3}, machine);
        },
        {.node = component.name, .op = "model"}, report.obstacles);
  }
  if (model.language.tokenizer.size() == 0) return report;
  try_out(
      [&] { model.tokenizer(); },
      {.node = "tokenizer.json", .op = "tokenizer", .remedy = "without it, only a CPU can run the model, on --tokens"},
      report.obstacles);
  return report;
}

}  // namespace hexport::api
