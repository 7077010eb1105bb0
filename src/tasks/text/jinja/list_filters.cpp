#include <algorithm>
#include <bit>

#include "support/common/failure.h"
#include "tasks/text/jinja/letters.h"
#include "tasks/text/jinja/library.h"
#include "tasks/text/jinja/limits.h"
#include "tasks/text/jinja/operators.h"
#include "tasks/text/jinja/print.h"
#include "tasks/text/jinja/strings.h"

namespace hexport::jinja {
namespace {

/// What a path such as "function.name" or "0" leads to; with none, the item itself.
Value follow(Value item, const Value& path, Context& context) {
  if (!path.is_given()) return item;
  for (const Value& step : path.is_text() ? split(path.text(), ".", -1) : Values{path}) {
    context.spend(step.weight());
    const bool is_index = step.is_text() && step.is_true() &&
                          step.text().view().find_first_not_of("0123456789") == std::string_view::npos;
    Call none{context};
    item = item_of(item, is_index ? apply_filter("int", step, none) : step, context);
  }
  return item;
}

/// Items, each after the key by which it is sorted or told apart.
using Keyed = std::vector<std::pair<Value, Value>>;

/// Several paths, with commas between them, give a key that is a list.
Keyed with_keys(const Values& items, const Value& paths, const Value& minds_case, Context& context) {
  Keyed keyed;
  for (const Value& item : items) {
    Values key;
    for (const Value& path : paths.is_text() ? split(paths.text(), ",", -1) : Values{paths}) {
      const Value part = follow(item, path, context);
      key.push_back(part.is_text() && !minds_case.is_true() ? to_lower(part.text()) : part);
      context.spend(part.weight() * static_cast<int64_t>(std::bit_width(items.size())));
    }
    keyed.emplace_back(List{std::move(key)}, item);
  }
  return keyed;
}

Value in_order(Keyed keyed, const Value& reversed) {
  std::ranges::stable_sort(
      keyed, [&](const Value& a, const Value& b) { return reversed.is_true() ? b < a : a < b; },
      &Keyed::value_type::first);
  List sorted;
  for (auto& [key, item] : keyed) sorted.items.push_back(std::move(item));
  return sorted;
}

Value sort_filter(const Value& subject, Call& call) {
  const auto [reversed, minds_case, path] = call.bind("reverse", "case_sensitive", "attribute");
  return in_order(with_keys(subject.items(), path, minds_case, call.context), reversed);
}

Value sort_dict(const Value& subject, Call& call) {
  const auto [minds_case, by, reversed] = call.bind("case_sensitive", "by", "reverse");
  return in_order(with_keys(subject.dict().pairs(), int64_t{by == "value"}, minds_case, call.context), reversed);
}

template <bool kLargest>
Value extreme_filter(const Value& subject, Call& call) {
  const auto [minds_case, path] = call.bind("case_sensitive", "attribute");
  return item_of(in_order(with_keys(subject.items(), path, minds_case, call.context), kLargest), int64_t{0},
                 call.context);
}

Value unique_filter(const Value& subject, Call& call) {
  const auto [minds_case, path] = call.bind("case_sensitive", "attribute");
  Values keys, kept;
  for (const auto& [key, item] : with_keys(subject.items(), path, minds_case, call.context)) {
    call.context.spend(std::ssize(keys) * key.weight());
    if (std::ranges::count(keys, key) == 0) keys.push_back(key), kept.push_back(item);
  }
  return generator_of(std::move(kept));
}

/// jinja2's filters that give a generator take anything false, none too, as empty.
Values items_if_any(const Value& subject) { return subject.is_true() ? subject.items() : Values(); }

Value take_first_argument(Call& call) {
  if (call.positional.empty()) fail("a filter lacks the name of an attribute or of another filter");
  Value first = call.positional.front();
  call.positional.erase(call.positional.begin());
  return first;
}

Value map_filter(const Value& subject, Call& call) {
  Values items = items_if_any(subject);
  if (call.positional.empty() && call.keywords.named("attribute") != nullptr) {
    const auto [path, fallback] = call.bind("attribute", "default");
    for (Value& item : items) {
      item = follow(item, path, call.context);
      if (item.is_undefined() && fallback.is_given()) item = fallback;
    }
  } else {
    const Value filter = take_first_argument(call);
    for (Value& item : items) {
      Call each = call;
      item = apply_filter(filter.text().view(), item, each);
    }
  }
  return generator_of(std::move(items));
}

template <bool kKeeps, bool kByAttribute>
Value select_filter(const Value& subject, Call& call) {
  const Value path = kByAttribute ? take_first_argument(call) : Value();
  const Value test = call.positional.empty() ? Value() : take_first_argument(call);
  Values items = items_if_any(subject);
  std::erase_if(items, [&](const Value& item) {
    const Value tried = follow(item, path, call.context);
    return (test.is_given() ? apply_test(test.text().view(), tried, call) : tried.is_true()) != kKeeps;
  });
  return generator_of(std::move(items));
}

Value join_filter(const Value& subject, Call& call) {
  const auto [separator, path] = call.bind("d", "attribute");
  call.context.spend(subject.weight());
  Values parts = subject.items();
  for (Value& part : parts) part = to_text(follow(part, path, call.context));
  return join_texts(parts, to_text(separator));
}

Value sum_filter(const Value& subject, Call& call) {
  const auto [path, start] = call.bind("attribute", "start");
  Value total = start.is_given() ? start : int64_t{0};
  for (const Value& item : subject.items()) {
    total = calculate("+", total, follow(item, path, call.context));
    call.context.spend(total.weight());
  }
  return total;
}

Value batch_filter(const Value& subject, Call& call) {
  const auto [count, filler] = call.bind("linecount", "fill_with");
  const Value all = List{subject.items()};
  const int64_t size = std::clamp<int64_t>(count.integer(), 1, kMaxItems + 1);
  Values batches;
  for (int64_t first = 0; first < all.length(); first += size) {
    Values batch = slice_of(all, first, first + size, {}).items();
    if (filler.is_given()) batch.resize(size, filler);
    batches.emplace_back(List{std::move(batch)});
  }
  return generator_of(std::move(batches));
}

Value reverse_filter(const Value& subject, Call& /*call*/) {
  return slice_of(subject.is_text() ? subject : generator_of(subject.items()), {}, {}, int64_t{-1});
}

template <int64_t kIndex>
Value end_filter(const Value& subject, Call& call) {
  return item_of(subject.is_text() || subject.is_list() ? subject : List{subject.items()}, kIndex, call.context);
}

Value length_filter(const Value& subject, Call& /*call*/) { return subject.length(); }

}  // namespace

const Builtins& list_filters() {
  static const Builtins all = {
      {"batch", batch_filter},
      {"count", length_filter},
      {"dictsort", sort_dict},
      {"first", end_filter<0>},
      {"items", [](const Value& x, Call&) { return generator_of(x.is_undefined() ? Values() : x.dict().pairs()); }},
      {"join", join_filter},
      {"last", end_filter<-1>},
      {"length", length_filter},
      {"list", [](const Value& x, Call&) -> Value { return List{x.items()}; }},
      {"map", map_filter},
      {"max", extreme_filter<true>},
      {"min", extreme_filter<false>},
      {"reject", select_filter<false, false>},
      {"rejectattr", select_filter<false, true>},
      {"reverse", reverse_filter},
      {"select", select_filter<true, false>},
      {"selectattr", select_filter<true, true>},
      {"sort", sort_filter},
      {"sum", sum_filter},
      {"unique", unique_filter},
  };
  return all;
}

}  // namespace hexport::jinja
