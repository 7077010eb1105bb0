#pragma once

#include "api/answers/answer.h"
#include "runtime/sessions/bundle_file.h"
#include "support/common/obstacle.h"

namespace hexport::api {

/// What `compile` and `inspect` both say of a bundle. The top level of the JSON repeats the first entry.
Answer describe_bundle(const BundleFile& file);

/// Describes a bundle, after checking all its sections, or a QNN context binary.
Answer inspect_file(const Path& file);

/// What only a language model has.
void describe_language_model(const BundleFile& file, Answer& answer);

/// Qualcomm's estimate, summed over an entry's NPU graphs; null if the chip has none.
Json estimate_of(const BundleFile& file, uint32_t entry);

/// Adds that, if there is one, beside times that were taken.
void describe_estimate(const BundleFile& file, uint32_t entry, Answer& answer);

/// Adds a row for each port, and lists them in `json` as `inputs` or `outputs`, by their role.
void describe_ports(const std::vector<Port>& ports, const std::string& role, Json& json, Answer& answer);

/// Adds a row for each node that the CPU takes from the NPU.
void describe_fallbacks(const std::vector<Obstacle>& fallbacks, Answer& answer);

/// An entry's precision, or its mix in words.
std::string precision_of(const BundleFile& file, uint32_t entry);

Json to_json(const Shape& shape);
Json to_json(const std::vector<Obstacle>& obstacles);

}  // namespace hexport::api
