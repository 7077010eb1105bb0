#pragma once

// What a template can call: jinja2's filters, tests and functions, Transformers' own, and Python's methods.

#include <map>

#include "tasks/text/jinja/context.h"

namespace hexport::jinja {

/// A filter, a test or a method.
using Builtin = Value (*)(const Value& subject, Call& call);
using Builtins = std::map<std::string_view, Builtin>;

const Builtins& text_filters();
const Builtins& list_filters();
const Builtins& value_filters();
const Builtins& tests();
const Builtins& text_methods();
const Builtins& list_methods();
const Builtins& dict_methods();

// Each is null if there is none.
Builtin find_filter(std::string_view name);
Builtin find_test(std::string_view name);
Builtin find_method(const Value& subject, std::string_view name);

/// Whether Transformers would run what hexport cannot.
bool lacks_filter(std::string_view name);
bool lacks_method(std::string_view name);

/// Calls it, and spends the steps that its arguments and its result are worth.
Value invoke(Builtin builtin, const Value& subject, Call& call);

Value apply_filter(std::string_view name, const Value& subject, Call& call);
bool apply_test(std::string_view name, const Value& subject, Call& call);

/// `range`, `namespace`, `raise_exception` and their like.
Dict global_functions(Context& context);

}  // namespace hexport::jinja
