#include "tasks/text/jinja/print.h"

#include <algorithm>
#include <cmath>

#include "support/common/failure.h"
#include "tasks/text/jinja/letters.h"
#include "tasks/text/unicode.h"

namespace hexport::jinja {
namespace {

/// fmt's shortest form is Python's, but for the point after a whole number.
std::string float_repr(double number) {
  if (std::isnan(number)) return "nan";
  const std::string digits = fmt::format("{}", number);
  return digits.find_first_of(".ei") == std::string::npos ? digits + ".0" : digits;
}

std::string python_escape(char32_t code, char quote) {
  if (code == '\\' || code == static_cast<char32_t>(quote)) return "\\" + to_utf8(code);
  if (const size_t at = std::u32string_view(U"\n\r\t").find(code); at != std::string::npos) return {'\\', "nrt"[at]};
  if (is_printable(code)) return to_utf8(code);
  const auto number = static_cast<uint32_t>(code);
  if (code <= 0xFF) return fmt::format("\\x{:02x}", number);
  return code <= 0xFFFF ? fmt::format("\\u{:04x}", number) : fmt::format("\\U{:08x}", number);
}

std::string json_escape(char32_t code, bool ensure_ascii) {
  if (const size_t at = std::u32string_view(U"\"\\\n\r\t\b\f").find(code); at != std::string::npos)
    return {'\\', "\"\\nrtbf"[at]};
  if (code >= ' ' && (code <= '~' || !ensure_ascii)) return to_utf8(code);
  const auto number = static_cast<uint32_t>(code);
  if (code <= 0xFFFF) return fmt::format("\\u{:04x}", number);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (number >> 10), 0xDC00 + (number & 0x3FF));
}

/// Writes a value as Python or as JSON. The user may have chosen its shape and its numbers, so all that the printer
/// adds to its strings counts as the user's.
class Printer {
 public:
  Printer(const JsonStyle& style, bool json) : style_(style), json_(json) {}

  Text print(const Value& value) && {
    write(value);
    return std::move(out_);
  }

 private:
  void put(std::string_view text) { out_.append(text, Origin::kUser); }

  void write(const Value& value) {
    if (value.is_text()) {
      write_string(value.text());
    } else if (value.is_dict()) {
      write_dict(value.dict());
    } else if (value.is_list() && value.list().kind != List::Kind::kGenerator) {
      write_list(value.list());
    } else if (value.is_list()) {
      fail("it prints a generator, which must go through the filter 'list' first");
    } else {
      put(json_ ? json_scalar(value) : value.is_undefined() ? "Undefined" : std::string(to_text(value).view()));
    }
  }

  static std::string json_scalar(const Value& value) {
    if (value.is_none()) return "null";
    if (value.is_bool()) return value.is_true() ? "true" : "false";
    if (!value.is_number()) value.refuse("something that JSON can hold");
    if (std::isfinite(value.number())) return std::string(to_text(value).view());
    return std::isnan(value.number()) ? "NaN" : value.number() > 0 ? "Infinity" : "-Infinity";
  }

  void write_string(const Text& text) {
    const auto has = [&](char mark) { return text.view().find(mark) != std::string_view::npos; };
    const char quote = json_ || (has('\'') && !has('"')) ? '"' : '\'';
    put({&quote, 1});
    out_ += text.rewritten(
        [&](char32_t code) { return json_ ? json_escape(code, style_.ensure_ascii) : python_escape(code, quote); });
    put({&quote, 1});
  }

  void write_list(const List& list) {
    const bool round = !json_ && list.kind == List::Kind::kTuple;
    put(round ? "(" : "[");
    write_each(list.items.size(), [&](size_t index) { write(list.items[index]); });
    put(!round ? "]" : list.items.size() == 1 ? ",)" : ")");
  }

  void write_dict(const Dict& dict) {
    std::vector<Dict::Entry> entries(dict.begin(), dict.end());
    if (style_.sort_keys) std::ranges::stable_sort(entries, std::less(), &Dict::Entry::first);
    put("{");
    write_each(entries.size(), [&](size_t index) {
      const auto& [key, value] = entries[index];
      write(json_ && !key.is_text() ? Text(json_scalar(key), Origin::kUser) : key);
      put(style_.after_key.view());
      write(value);
    });
    put("}");
  }

  void write_each(size_t count, const std::function<void(size_t)>& write_item) {
    ++level_;
    for (size_t index = 0; index < count; ++index) {
      if (index > 0) put(style_.after_item.view());
      start_line();
      write_item(index);
    }
    --level_;
    if (count > 0) start_line();
  }

  void start_line() {
    if (!style_.indent) return;
    put("\n");
    out_ += style_.indent->repeated(level_);
  }

  const JsonStyle& style_;
  bool json_;
  int level_ = 0;
  Text out_;
};

}  // namespace

Text to_text(const Value& value) {
  if (value.is_text()) return value.text();
  if (value.is_undefined()) return {};
  if (value.is_none()) return Text("None");
  if (value.is_bool()) return Text(value.is_true() ? "True" : "False");
  if (value.is_number()) return Text(value.is_float() ? float_repr(value.number()) : std::to_string(value.integer()));
  if (value.is_object()) fail("it prints a function or a namespace");
  return to_repr(value);
}

Text to_repr(const Value& value) { return Printer({}, false).print(value); }

Text to_json(const Value& value, const JsonStyle& style) { return Printer(style, true).print(value); }

}  // namespace hexport::jinja
