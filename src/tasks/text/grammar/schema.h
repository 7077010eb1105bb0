#pragma once

#include "support/json/json.h"
#include "tasks/text/grammar/json_rules.h"

namespace hexport {

/// A rule whose every text is valid under a JSON schema. Properties come in the schema's order, and an object with any
/// gets no others. Fails, naming the keyword and its place, on whatever it cannot enforce.
Grammar::Rule schema_rule(const JsonRules& json, const OrderedJson& schema);

}  // namespace hexport
