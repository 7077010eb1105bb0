#pragma once

// The templates that `--chat-template` gives in place of a model's own.

#include "tasks/text/chat_template.h"

namespace hexport {

bool is_chat_family(std::string_view name);

/// Throws a UsageError unless it names a family or a file.
void check_chat_template_exists(const std::string& name);

/// A family's; or a file's, which is Jinja if its name ends in .jinja, and otherwise JSON of prefixes and suffixes.
/// Jinja sees the model's special tokens.
ChatTemplate given_chat_template(const std::string& name, const Language& language = {});

}  // namespace hexport
