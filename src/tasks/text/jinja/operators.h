#pragma once

#include "tasks/text/jinja/context.h"

namespace hexport::jinja {

/// For one of + - * / // % ** and ~.
Value calculate(std::string_view symbol, const Value& left, const Value& right);

/// For one of == != < <= > >= and `in`.
bool compare(std::string_view symbol, const Value& left, const Value& right, Context& context);

/// A number without its fraction.
int64_t truncated(const Value& number);

/// `subject.name`, which is a method if there is one, and otherwise an item.
Value attribute_of(const Value& subject, const Value& name, Context& context);

/// `subject[key]`, which is an item if there is one, and otherwise a method.
Value item_of(const Value& subject, const Value& key, Context& context);

/// `subject[start:stop:step]`, where a bound that is not given is left out.
Value slice_of(const Value& subject, const Value& start, const Value& stop, const Value& step);

}  // namespace hexport::jinja
