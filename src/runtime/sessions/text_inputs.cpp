#include "runtime/sessions/text_inputs.h"

#include "support/common/failure.h"
#include "support/platform/text_file.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

TextSettings text_settings_of(const BundleFile& file) {
  const stored::TextSettings* kept = file->text();
  if (kept == nullptr)
    throw UsageError(
        fmt::format("{} takes no text\n  text is for encoders such as BERT, SigLIP and CLIP", file.name()));
  return {file.section(kept->tokenizer_section()), kept->prompt()->str(), kept->lowers_case(), kept->keeps_end(),
          kept->padding()};
}

}  // namespace

bool is_text_file(const Path& path) { return extension_of(path) == ".txt" || extension_of(path) == ".md"; }

std::vector<std::string> read_texts(const Path& path) {
  const std::string whole = read_text(path);
  require_utf8(whole, path.string());
  std::vector<std::string> texts;
  for (std::string_view rest = whole; !rest.empty();) {
    if (const std::string_view line = strip_space(take_line(rest)); !line.empty()) texts.emplace_back(line);
  }
  if (texts.empty()) fail("{} holds no text", path.string());
  return texts;
}

TextReader::TextReader(const TextSettings& settings, std::vector<Port> inputs)
    : settings_(settings),
      tokenizer_(settings.tokenizer.text(), "tokenizer.json", Tokenizer::Use::kEncoding),
      inputs_(std::move(inputs)) {
  const size_t special = tokenizer_.prefix().size() + tokenizer_.suffix().size();
  if (inputs_.empty() || inputs_[0].type.rank() != 2 || most_tokens() <= static_cast<int64_t>(special))
    fail("the model's input has no room for a text beside its {} special tokens", special);
}

TextReader::TextReader(const BundleFile& file)
    : TextReader(text_settings_of(file), file.signature(file.entry_count() - 1).inputs) {}

TextReader::Tokens TextReader::operator()(std::string_view text) const {
  require_utf8(text, "the text");
  const std::string whole(strip_space(settings_.prompt + std::string(text)));
  std::vector<Token> tokens = tokenizer_.encode(settings_.lowers_case ? to_lower_case(whole) : whole);
  const std::vector<Token>&prefix = tokenizer_.prefix(), &suffix = tokenizer_.suffix();
  const size_t room = most_tokens() - prefix.size() - suffix.size();
  Tokens result{.truncated = tokens.size() > room};
  if (result.truncated && settings_.keeps_end)
    tokens.erase(tokens.begin(), tokens.end() - static_cast<ptrdiff_t>(room));
  tokens.resize(std::min(tokens.size(), room));
  tokens.insert(tokens.begin(), prefix.begin(), prefix.end());
  tokens.insert(tokens.end(), suffix.begin(), suffix.end());
  result.count = tokens.size();
  if (inputs_.size() == 1) tokens.resize(most_tokens(), settings_.padding);

  const Shape shape{1, std::ssize(tokens)};
  result.arrays.push_back({inputs_[0].name, Tensor::of(shape, tokens)});
  if (inputs_.size() > 1) result.arrays.push_back({inputs_[1].name, Tensor::filled(shape, 1)});
  return result;
}

}  // namespace hexport
