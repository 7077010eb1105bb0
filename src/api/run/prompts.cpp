#include "api/run/prompts.h"

#include <unistd.h>

#include <cstring>

#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/text_file.h"
#include "tasks/text/unicode.h"

namespace hexport::api {
namespace {

/// Two million tokens of prose: beyond any model's context.
constexpr size_t kMaxPromptBytes = 8'000'000;

std::string as_typed(std::string_view saved, std::string_view subject) {
  if (saved.size() > kMaxPromptBytes)
    fail("{} exceeds the limit of {} for a prompt", subject, format_size(kMaxPromptBytes));
  require_utf8(saved, subject);
  return plain_text(saved);
}

/// A message does not end with line breaks, but raw text may well.
std::string without_final_breaks(std::string text) {
  text.erase(text.find_last_not_of('\n') + 1);
  return text;
}

std::string read_prompt_file(const Path& file, bool raw) {
  std::string text = as_typed(map_file(file).text(), file.string());
  if (!raw) text = without_final_breaks(std::move(text));
  if (text.empty()) fail("{} is empty", file.string());
  return text;
}

/// With its line break, and cut off once it is too long for a prompt. Empty at the end of the input.
std::string read_typed_line() {
  if (::isatty(STDIN_FILENO) != 0) std::fputs("> ", stderr);
  std::string line;
  while (!line.ends_with('\n') && line.size() <= kMaxPromptBytes) {
    const int byte = std::getchar();
    if (byte == EOF) break;
    line += static_cast<char>(byte);
  }
  if (std::ferror(stdin) != 0) fail("cannot read standard input: {}", std::strerror(errno));
  return line;
}

}  // namespace

Prompts::Prompts(const PromptOptions& options, bool raw) : given_(options.texts), chat_(options.chat) {
  for (const std::string& text : given_) require_utf8(text, "--prompt");
  if (!options.file.empty()) given_.push_back(read_prompt_file(options.file, raw));
}

std::optional<std::string> Prompts::next() {
  if (++taken_ <= given_.size()) return given_[taken_ - 1];
  while (chat_) {
    const std::string line = read_typed_line();
    if (line.empty()) break;
    std::string message = without_final_breaks(as_typed(line, "a line of standard input"));
    if (!strip_space(message).empty()) return message;
  }
  return std::nullopt;
}

}  // namespace hexport::api
