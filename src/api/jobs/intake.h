#pragma once

#include "models/import/import_model.h"
#include "runtime/sessions/extensions.h"
#include "runtime/sessions/plugins.h"

namespace hexport::api {

/// A model, and where it is to go: all that decides whether it can.
struct ModelOptions {
  std::string model;
  std::string target = "iq-9075";
  std::string precision = "auto";
  std::vector<ImageSize> sizes;  ///< An entry for each; none for the model's own size.
  ImportOptions import;          ///< Its size is taken from those.
  Extensions extensions;
  bool allow_cpu_fallback = false;
};

/// A model, imported and simplified at each of its sizes.
struct Intake {
  Intake(const ModelOptions& options, Reporter& reporter);

  /// Computes a custom op by its plug-in: a Machine's `call`.
  void call(int64_t callee, Inputs inputs, Span<std::byte> results) const;

  Plugins plugins;
  std::vector<Component> models;
  std::vector<CustomOp> custom_ops;  ///< Of all the models, whose Calls are numbered by this list.
};

}  // namespace hexport::api
