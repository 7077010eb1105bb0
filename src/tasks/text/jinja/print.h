#pragma once

#include "tasks/text/jinja/value.h"

namespace hexport::jinja {

/// Python's `str`, which is what `{{ }}` writes.
Text to_text(const Value& value);

/// Python's `repr`.
Text to_repr(const Value& value);

/// The arguments of Python's `json.dumps`.
struct JsonStyle {
  bool ensure_ascii = false;
  std::optional<Text> indent;
  Text after_item{", "}, after_key{": "};
  bool sort_keys = false;
};

Text to_json(const Value& value, const JsonStyle& style);

}  // namespace hexport::jinja
