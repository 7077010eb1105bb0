#include "tasks/text/grammar/schema.h"

#include <ranges>
#include <set>

#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/text/grammar/keywords.h"

namespace hexport {
namespace {

using Rule = Grammar::Rule;

/// Of schemas within schemas, and of those that are read in all. Alternatives can multiply the second.
constexpr size_t kMaxDepth = 100, kMaxSchemas = 100'000;

/// The usual spellings of each format.
std::string pattern_of_format(std::string_view format) {
  std::string date = R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))"
                     R"(|([1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29))";
  const std::string clock = R"(([01]\d|2[0-3]):[0-5]\d)";
  std::string time = clock + R"(:[0-5]\d(\.\d{1,6})?(Z|[+-])" + clock + ")";
  std::string host = R"([a-z\d]([a-z\d-]{0,30}[a-z\d])?(\.[a-z\d]([a-z\d-]{0,30}[a-z\d])?){0,4})";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  if (format == "date") return date;
  if (format == "time") return time;
  if (format == "date-time") return date + "T" + time;
  if (format == "duration")
    return R"(P(\d{1,6}[YMWD]|(\d{1,6}D)?T(\d{1,6}H(\d{1,6}M(\d{1,6}S)?)?|\d{1,6}M(\d{1,6}S)?|\d{1,6}S)))";
  if (format == "hostname") return host;
  if (format == "email") return R"([\w+-]{1,30}(\.[\w+-]{1,15}){0,2}@)" + host + R"(\.[a-z]{2,12})";
  if (format == "uri") return "[a-z]{2,10}://" + host + R"((:\d{1,4})?(/([\w.~/?&=+,:@-]|%[\da-fA-F]{2})*)?)";
  if (format == "ipv4") return octet + R"((\.)" + octet + "){3}";
  if (format == "ipv6") return R"([\da-f]{1,4}(:[\da-f]{1,4}){7})";
  if (format == "uuid") return R"([\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12})";
  fail("the format '{}' is not enforced", format);
}

/// The values that `const` and `enum` leave, if either is there.
std::optional<std::vector<const OrderedJson*>> listed_values(const Keywords& keywords) {
  const OrderedJson *only = keywords.find("const"), *list = keywords.find("enum", "array");
  if (list == nullptr) return only != nullptr ? std::optional(std::vector{only}) : std::nullopt;
  std::vector<const OrderedJson*> values;
  for (const OrderedJson& value : *list) {
    if (only == nullptr || only->dump() == value.dump()) values.push_back(&value);
  }
  return values;
}

std::set<std::string> required_names(const Keywords& keywords) {
  std::set<std::string> names;
  const OrderedJson* required = keywords.find("required", "array");
  for (size_t index = 0; required != nullptr && index < required->size(); ++index) {
    if (!(*required)[index].is_string()) fail("'required' must list names");
    names.insert((*required)[index].get<std::string>());
  }
  return names;
}

std::optional<NumberBound> bound_in(const Keywords& keywords, const char* plain, const char* exclusive, int outward) {
  std::optional<NumberBound> bound;
  for (const char* name : {plain, exclusive}) {
    const OrderedJson* given = keywords.find(name, "number");
    if (given == nullptr) continue;
    const auto value = given->get<long double>();
    if (!bound || value * outward <= bound->value * outward) bound = {value, name == exclusive};
  }
  return bound;
}

/// An `$id` changes what the references beneath it mean, unless it is only a fragment.
bool sets_a_base(const OrderedJson& json) {
  if (!json.is_structured()) return false;
  const auto id = json.find("$id");
  return (id != json.end() && id->is_string() && !id->get<std::string>().starts_with('#')) ||
         std::any_of(json.begin(), json.end(), sets_a_base);
}

class SchemaReader {
 public:
  SchemaReader(const JsonRules& json, const OrderedJson& root)
      : json_(json),
        grammar_(json.grammar),
        root_(root),
        has_other_bases_(std::any_of(root.begin(), root.end(), sets_a_base)) {}

  Rule read() try { return referred("#"); } catch (const Failure& failure) {
    const auto is_reference = [](const std::string& step) { return step.starts_with('#'); };
    place_.erase(place_.begin(), std::ranges::find_if(std::views::reverse(place_), is_reference).base() - 1);
    fail("in the schema, at {}: {}", join(place_, "/"), failure.what());
  }

 private:
  /// A failure leaves `place_` at its cause.
  Rule at(std::string step, const OrderedJson& schema, Keywords keywords = {}) {
    place_.push_back(std::move(step));
    if (place_.size() > kMaxDepth) fail("it exceeds the limit of {} levels of nesting", kMaxDepth);
    count_schema();
    keywords.add(schema);
    const Rule rule = rule_of(std::move(keywords));
    place_.pop_back();
    return rule;
  }

  void count_schema() {
    if (++schemas_ > kMaxSchemas) fail("it exceeds the limit of {} schemas", kMaxSchemas);
  }

  const OrderedJson& resolve(const std::string& reference) const try {
    if (!place_.empty() && has_other_bases_) fail("'$ref' is not enforced in a schema with an '$id' below its top");
    if (!reference.starts_with('#')) fail("'$ref' must point into this schema, but is '{}'", reference);
    return root_.at(OrderedJson::json_pointer(reference.substr(1)));
  } catch (const OrderedJson::exception&) {
    fail("'$ref' points to '{}', which is not there", reference);
  }

  /// Each definition is read once, however often it is used, and may use itself.
  Rule referred(const std::string& reference) {
    const OrderedJson& target = resolve(reference);
    if (const auto known = definitions_.find(reference); known != definitions_.end()) return known->second;
    const Rule placeholder = definitions_[reference] = grammar_.later();
    const Rule rule = at(reference, target);
    grammar_.define(placeholder, rule);
    return definitions_[reference] = rule;
  }

  Rule rule_of(Keywords keywords) {
    if (keywords.forbids_all()) return Grammar::kNothing;
    if (keywords.empty()) return json_.any_value;
    if (const OrderedJson* given = keywords.take("$ref", "string")) {
      const auto& reference = given->get_ref<const std::string&>();
      return keywords.empty() ? referred(reference) : at(reference, resolve(reference), keywords);
    }
    if (const OrderedJson* parts = keywords.take("allOf", "array")) {
      for (const OrderedJson& part : *parts) parts->size() > 1 ? add_resolved(keywords, part) : keywords.add(part);
      return at("allOf", true, keywords);
    }
    for (const std::string name : {"anyOf", "oneOf"}) {
      const OrderedJson* alternatives = keywords.take(name, "array");
      if (alternatives == nullptr) continue;
      if (name == "oneOf") require_exclusive(*alternatives, keywords);
      std::vector<Rule> options;
      for (const OrderedJson& one : *alternatives)
        options.push_back(at(fmt::format("{}/{}", name, options.size()), one, keywords));
      return grammar_.choice(options);
    }
    if (const auto values = listed_values(keywords)) return one_of_values(*values, keywords);
    std::vector<Rule> options;
    for (const std::string_view type : keywords.types()) options.push_back(of_type(type, keywords));
    return grammar_.choice(options);
  }

  void add_resolved(Keywords& keywords, const OrderedJson& schema) {
    count_schema();
    keywords.add(schema);
    while (const OrderedJson* reference = keywords.take("$ref", "string"))
      count_schema(), keywords.add(resolve(reference->get<std::string>()));
  }

  Rule one_of_values(const std::vector<const OrderedJson*>& values, const Keywords& keywords) {
    const std::vector<std::string_view> types = keywords.types();
    std::vector<Rule> options;
    for (const OrderedJson* value : values) {
      const std::string_view type = schema_type_of(*value);
      if (holds_huge_number(*value)) fail("a listed number exceeds the limit of 64 bits");
      if (keywords.limits(type)) fail("'enum' and 'const' are not enforced beside other limits on a value");
      if (keywords.find("type") == nullptr ||
          std::ranges::count(types, type) + std::ranges::count(types, value->type_name()) > 0)
        options.push_back(grammar_.literal(value->dump()));
    }
    return grammar_.choice(options);
  }

  /// A grammar cannot say "not both", so the alternatives must differ in type, in their listed values, or in those of a
  /// property that both require.
  void require_exclusive(const OrderedJson& alternatives, const Keywords& shared) {
    std::vector<Keywords> earlier;
    for (const OrderedJson& alternative : alternatives) {
      Keywords own = shared;
      add_resolved(own, alternative);
      if (!std::ranges::all_of(earlier, [&](const Keywords& other) { return exclude(own, other, true); }))
        fail("'oneOf' is not enforced where a value might fit two alternatives\n  use 'anyOf'");
      earlier.push_back(own);
    }
  }

  bool exclude(const Keywords& a, const Keywords& b, bool by_properties) {
    count_schema();
    const auto values_a = listed_values(a), values_b = listed_values(b);
    if (values_a && values_b) {
      const auto spelling = [](const OrderedJson* value) {
        return value->is_structured() ? ""
               : value->is_number()   ? std::to_string(value->get<double>() + 0.0)
                                      : value->dump();
      };
      std::set<std::string> taken;
      for (const OrderedJson* value : *values_a) taken.insert(spelling(value));
      return std::ranges::none_of(*values_b, [&](const OrderedJson* value) { return taken.contains(spelling(value)); });
    }
    if (a.find("type") == nullptr || b.find("type") == nullptr) return false;
    const auto kind = [](std::string_view type) { return type == "integer" ? "number" : type; };
    return std::ranges::all_of(a.types(), [&](std::string_view type) {
      return std::ranges::count(b.types(), kind(type), kind) == 0 ||
             (type == "object" && by_properties && differ_in_a_property(a, b));
    });
  }

  bool differ_in_a_property(const Keywords& a, const Keywords& b) {
    const OrderedJson *of_a = a.find("properties", "object"), *of_b = b.find("properties", "object");
    const std::set<std::string> needed_by_b = required_names(b);
    return of_a != nullptr && of_b != nullptr && std::ranges::any_of(required_names(a), [&](const std::string& name) {
             if (!needed_by_b.contains(name) || !of_a->contains(name) || !of_b->contains(name)) return false;
             Keywords in_a, in_b;
             add_resolved(in_a, (*of_a)[name]), add_resolved(in_b, (*of_b)[name]);
             return exclude(in_a, in_b, false);
           });
  }

  Rule of_type(std::string_view type, const Keywords& keywords) {
    if (type == "null") return grammar_.literal(type);
    if (type == "boolean") return grammar_.choice({grammar_.literal("true"), grammar_.literal("false")});
    if (type == "string") return json_.quoted(characters(keywords));
    if (type == "array") return json_.array(items(keywords));
    if (type == "object") return json_.object(members(keywords));
    return json_.number(type == "integer", bound_in(keywords, "minimum", "exclusiveMinimum", -1),
                        bound_in(keywords, "maximum", "exclusiveMaximum", 1));
  }

  Rule characters(const Keywords& keywords) const {
    const OrderedJson *pattern = keywords.find("pattern", "string"), *format = keywords.find("format", "string");
    const int32_t least = keywords.count("minLength", 0), most = keywords.count("maxLength", Grammar::kEndless);
    if (pattern == nullptr && format == nullptr) return grammar_.repeat(json_.character, least, most);
    if ((pattern != nullptr && format != nullptr) || least > 0 || most < Grammar::kEndless)
      fail("'{}' is not enforced beside another limit on the string", pattern != nullptr ? "pattern" : "format");
    if (format != nullptr) return pattern_rule(json_, "^" + pattern_of_format(format->get<std::string>()) + "$");
    try {
      return pattern_rule(json_, pattern->get<std::string>());
    } catch (const Failure& failure) {
      fail("the 'pattern' is not enforced: {}", failure.what());
    }
  }

  Rule of_the_rest(const char* name, const Keywords& keywords) {
    return keywords.find(name) != nullptr ? at(name, *keywords.find(name)) : json_.any_value;
  }

  Rule items(const Keywords& keywords) {
    const int32_t least = keywords.count("minItems", 0), most = keywords.count("maxItems", Grammar::kEndless);
    const OrderedJson* listed = keywords.find("prefixItems", "array");
    const Rule other = of_the_rest("items", keywords);
    if (listed == nullptr || listed->empty()) return json_.items(other, least, most);
    const auto count = static_cast<int32_t>(std::min<size_t>(listed->size(), most));
    Rule rest = grammar_.repeat(grammar_.sequence({json_.comma, other}), std::max(least - count, 0),
                                most == Grammar::kEndless ? most : most - count);
    for (int32_t index = count - 1; index >= 0; --index) {
      rest = grammar_.sequence({index > 0 ? json_.comma : Grammar::kEmpty,
                                at(fmt::format("prefixItems/{}", index), (*listed)[index]), rest});
      if (index >= least) rest = grammar_.optional(rest);
    }
    return rest;
  }

  Rule members(const Keywords& keywords) {
    const OrderedJson* properties = keywords.find("properties", "object");
    const Rule other = of_the_rest("additionalProperties", keywords);
    std::set<std::string> required = required_names(keywords);
    std::vector<std::pair<Rule, bool>> listed;  // And whether it may be left out.
    const auto add = [&](const std::string& name, Rule value, bool is_optional) {
      listed.emplace_back(json_.member(grammar_.literal(OrderedJson(name).dump()), value), is_optional);
    };
    if (properties != nullptr) {
      for (const auto& [name, schema] : properties->get_ref<const OrderedJson::object_t&>())
        add(name, at("properties/" + name, schema), required.erase(name) == 0);
    }
    for (const std::string& name : required) add(name, other, false);
    const bool is_open = properties == nullptr || keywords.find("additionalProperties") != nullptr;
    if (listed.empty() && is_open)
      return json_.items(json_.member(json_.quoted(grammar_.repeat(json_.character)), other));

    Rule as_first = Grammar::kEmpty, after_another = Grammar::kEmpty;  // The members from one on.
    for (const auto& [member, is_optional] : std::views::reverse(listed)) {
      const Rule with = grammar_.sequence({member, after_another});
      as_first = grammar_.choice({with, is_optional ? as_first : Grammar::kNothing});
      after_another =
          grammar_.choice({grammar_.sequence({json_.comma, with}), is_optional ? after_another : Grammar::kNothing});
    }
    return as_first;
  }

  const JsonRules& json_;
  Grammar& grammar_;
  const OrderedJson& root_;
  bool has_other_bases_;
  std::map<std::string, Rule> definitions_;
  std::vector<std::string> place_;
  size_t schemas_ = 0;
};

}  // namespace

Rule schema_rule(const JsonRules& json, const OrderedJson& schema) { return SchemaReader(json, schema).read(); }

}  // namespace hexport
