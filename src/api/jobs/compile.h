#pragma once

#include "compiler/pipeline/build.h"

namespace hexport::api {

struct CompileReport {
  BundleFile bundle;
  std::vector<ComponentReport> components;
};

/// Imports, quantizes, lowers and writes; loads what was written and checks it; and only then lets the file appear.
CompileReport compile(const CompileOptions& options, Reporter& reporter);

}  // namespace hexport::api
