#include "tasks/text/jinja/letters.h"
#include "tasks/text/jinja/library.h"
#include "tasks/text/jinja/operators.h"
#include "tasks/text/jinja/print.h"

namespace hexport::jinja {
namespace {

template <bool (Value::*kIs)() const>
Value test_kind(const Value& subject, Call& call) {
  call.bind();
  return (subject.*kIs)();
}

template <char... kSymbol>
Value test_relation(const Value& subject, Call& call) {
  return compare(std::string{kSymbol...}, subject, call.only("other"), call.context);
}

bool has_remainder(const Value& subject, const Value& divisor, int64_t remainder) {
  return calculate("%", subject, divisor) == remainder;
}

bool is_iterable(const Value& x) { return x.is_undefined() || x.is_text() || x.is_list() || x.is_dict(); }

Text text_to_test(const Value& subject, Call& call) {
  call.context.spend(subject.weight());
  return to_text(subject);
}

}  // namespace

const Builtins& tests() {
  static const Builtins all = {
      {"boolean", test_kind<&Value::is_bool>},
      {"escaped", test_kind<&Value::is_html>},
      {"float", test_kind<&Value::is_float>},
      {"mapping", test_kind<&Value::is_dict>},
      {"none", test_kind<&Value::is_none>},
      {"number", test_kind<&Value::is_number>},
      {"string", test_kind<&Value::is_text>},
      {"undefined", test_kind<&Value::is_undefined>},
      {"defined", [](const Value& x, Call&) -> Value { return !x.is_undefined(); }},
      {"integer", [](const Value& x, Call&) -> Value { return x.is_integer() && !x.is_bool(); }},
      {"true", [](const Value& x, Call&) -> Value { return x.is_same(true); }},
      {"false", [](const Value& x, Call&) -> Value { return x.is_same(false); }},
      {"iterable", [](const Value& x, Call&) -> Value { return is_iterable(x); }},
      {"sequence",
       [](const Value& x, Call&) -> Value {
         return x.is_list() ? x.list().kind != List::Kind::kGenerator : is_iterable(x);
       }},
      {"callable",
       [](const Value& x, Call&) -> Value { return x.is_undefined() || (x.is_object() && x.object().is_callable()); }},
      {"sameas", [](const Value& x, Call& call) -> Value { return x.is_same(call.only("other")); }},
      {"even", [](const Value& x, Call&) -> Value { return has_remainder(x, int64_t{2}, 0); }},
      {"odd", [](const Value& x, Call&) -> Value { return has_remainder(x, int64_t{2}, 1); }},
      {"divisibleby", [](const Value& x, Call& call) -> Value { return has_remainder(x, call.only("num"), 0); }},
      {"lower", [](const Value& x, Call& call) -> Value { return is_all_lower(text_to_test(x, call)); }},
      {"upper", [](const Value& x, Call& call) -> Value { return is_all_upper(text_to_test(x, call)); }},
      {"filter", [](const Value& x, Call&) -> Value { return x.is_text() && find_filter(x.text().view()) != nullptr; }},
      {"test", [](const Value& x, Call&) -> Value { return x.is_text() && find_test(x.text().view()) != nullptr; }},
      {"in", test_relation<'i', 'n'>},
      {"==", test_relation<'=', '='>},
      {"eq", test_relation<'=', '='>},
      {"equalto", test_relation<'=', '='>},
      {"!=", test_relation<'!', '='>},
      {"ne", test_relation<'!', '='>},
      {"<", test_relation<'<'>},
      {"lt", test_relation<'<'>},
      {"lessthan", test_relation<'<'>},
      {"<=", test_relation<'<', '='>},
      {"le", test_relation<'<', '='>},
      {">", test_relation<'>'>},
      {"gt", test_relation<'>'>},
      {"greaterthan", test_relation<'>'>},
      {">=", test_relation<'>', '='>},
      {"ge", test_relation<'>', '='>},
  };
  return all;
}

}  // namespace hexport::jinja
