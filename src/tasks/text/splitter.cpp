#include "tasks/text/splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>

#include "support/common/failure.h"
#include "support/json/json.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

/// The patterns in use take at most two steps for a byte, and a few dozen for a match. Far beyond that, one has run
/// away.
uint32_t step_limit(size_t bytes) { return std::min<uint64_t>(100'000 + 16 * uint64_t{bytes}, UINT32_MAX); }

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string pcre2_message(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

std::string expression_of(const Settings& pattern) {
  if (pattern.has("Regex")) return pattern.get<std::string>("Regex");
  std::string escaped;
  for (const char32_t code : codes_of(pattern.get<std::string>("String")))
    escaped += fmt::format("\\x{{{:X}}}", uint32_t{code});
  return escaped;
}

}  // namespace

Splitter::Splitter(std::string_view pattern, std::string source, UnicodeVersion unicode)
    : source_(std::move(source)), unicode_(unicode) {
  int error = 0;
  size_t offset = 0;
  constexpr uint32_t kLikeOniguruma = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  code_.reset(pcre2_compile(units_of(pattern), pattern.size(), kLikeOniguruma, &error, &offset, nullptr),
              pcre2_code_free);
  if (!code_) fail("{}: the pattern is invalid at byte {}: {}", source_, offset, pcre2_message(error));
  uint32_t matches_nothing = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_MATCHEMPTY, &matches_nothing);
  if (matches_nothing != 0) fail("{}: a pattern that matches empty text is not supported", source_);
}

Splitter::Splitter(const Settings& step) : Splitter(expression_of(step.section("pattern")), step.source()) {}

void Splitter::scan(std::string_view text, const std::function<void(std::string_view, bool)>& take) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(pcre2_match_data_create(1, nullptr),
                                                                             pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> limits(pcre2_match_context_create(nullptr),
                                                                                    pcre2_match_context_free);
  if (!match || !limits) throw std::bad_alloc();
  const size_t* const found = pcre2_get_ovector_pointer(match.get());
  pcre2_set_match_limit(limits.get(), step_limit(text.size()));
  const std::string subject = with_stand_ins(text, unicode_);
  size_t at = 0;
  while (at < text.size()) {
    const int result = pcre2_match(code_.get(), units_of(subject), subject.size(), at,
                                   PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), limits.get());
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result < 0) fail("{}: the pattern fails on this text: {}", source_, pcre2_message(result));
    if (found[0] > at) take(text.substr(at, found[0] - at), false);
    take(text.substr(found[0], found[1] - found[0]), true);
    at = found[1];
  }
  if (at < text.size()) take(text.substr(at), false);
}

}  // namespace hexport
