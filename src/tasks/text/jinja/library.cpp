#include "tasks/text/jinja/library.h"

#include <algorithm>

#include "support/common/failure.h"

namespace hexport::jinja {
namespace {

Builtin find_among(const Builtins& builtins, std::string_view name) {
  const auto found = builtins.find(name);
  return found != builtins.end() ? found->second : nullptr;
}

}  // namespace

Builtin find_filter(std::string_view name) {
  for (const Builtins* filters : {&text_filters(), &list_filters(), &value_filters()}) {
    if (const Builtin found = find_among(*filters, name)) return found;
  }
  return nullptr;
}

Builtin find_test(std::string_view name) { return find_among(tests(), name); }

Builtin find_method(const Value& subject, std::string_view name) {
  if (subject.is_text()) return find_among(text_methods(), name);
  if (subject.is_list()) return find_among(list_methods(), name);
  return subject.is_dict() ? find_among(dict_methods(), name) : nullptr;
}

bool lacks_filter(std::string_view name) {
  constexpr std::string_view kLacking[] = {"filesizeformat", "groupby",   "pprint", "random",   "slice",
                                           "striptags",      "urlencode", "urlize", "wordwrap", "xmlattr"};
  return std::ranges::count(kLacking, name) > 0;
}

bool lacks_method(std::string_view name) {
  constexpr std::string_view kLacking[] = {"casefold",     "encode",    "expandtabs", "format_map",
                                           "isidentifier", "maketrans", "swapcase",   "translate"};
  return std::ranges::count(kLacking, name) > 0;
}

Value invoke(Builtin builtin, const Value& subject, Call& call) {
  // `messages | length` in a loop must not cost all their text, so what looks within items spends for that itself.
  call.context.spend(call.weight() + (subject.is_list() || subject.is_dict() ? subject.length() : subject.weight()));
  Value result = builtin(subject, call);
  call.context.spend(result.weight());
  return result;
}

Value apply_filter(std::string_view name, const Value& subject, Call& call) {
  const Builtin filter = find_filter(name);
  if (filter == nullptr) fail("there is no filter '{}'", name);
  return invoke(filter, subject, call);
}

bool apply_test(std::string_view name, const Value& subject, Call& call) {
  const Builtin test = find_test(name);
  if (test == nullptr) fail("there is no test '{}'", name);
  return invoke(test, subject, call).is_true();
}

}  // namespace hexport::jinja
