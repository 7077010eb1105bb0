#pragma once

#include "compiler/pipeline/verification.h"

namespace hexport::report {

using Facts = std::vector<std::pair<std::string, std::string>>;

/// One HTML page that needs no other file, and runs no script.
std::string page_of(const std::string& title, const Facts& facts, const Verification& verification);

/// Whether a file is such a page.
bool is_page(const Bytes& file);

}  // namespace hexport::report
