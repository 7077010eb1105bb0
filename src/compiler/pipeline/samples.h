#pragma once

#include "compiler/quant/dataset.h"
#include "runtime/sessions/input_file.h"

namespace hexport {

struct SourceModel;

Signature signature_of(const SourceModel& model);

/// Any input file, including the .npz archives that a device cannot read.
InputFile open_input(const Path& path);

Dataset dataset_of(const std::vector<Path>& files, const Signature& signature);

/// Seeded pictures that stand in for photos, for a model that has preprocessing.
Dataset collages_for(const Signature& signature, size_t count);

}  // namespace hexport
