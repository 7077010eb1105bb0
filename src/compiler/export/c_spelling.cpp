#include "compiler/export/c_spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace hexport {

std::string c_literal(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char c : text) {
    const bool plain =
        std::isalnum(c) != 0 || std::string_view("._- ").find(static_cast<char>(c)) != std::string_view::npos;
    literal += plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return literal + '"';
}

std::string c_identifier(std::string name, const std::string& prefix) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return !name.empty() && std::isalpha(name[0]) != 0 ? name : prefix + name;
}

}  // namespace hexport
