#include "support/platform/terminal.h"

#include <algorithm>

namespace hexport {

std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(shown, [](unsigned char c) { return c != '\n' && c != '\t' && std::iscntrl(c) != 0; }, '?');
  return shown;
}

}  // namespace hexport
