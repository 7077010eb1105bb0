#include "tasks/text/jinja/template.h"

#include "support/common/text.h"
#include "tasks/text/jinja/library.h"
#include "tasks/text/jinja/limits.h"
#include "tasks/text/jinja/parser.h"
#include "tasks/text/jinja/renderer.h"

namespace hexport::jinja {

Template::Template(std::string_view source) {
  if (source.size() > kMaxSourceBytes) fail("it exceeds the limit of {}", format_size(kMaxSourceBytes));
  body_ = std::make_shared<const Body>(parse(source));
}

Text Template::render(const Dict& variables) const {
  Context context(kBaseSteps + kStepsPerWeight * Value(variables).weight());
  const ScopePointer scope = scope_within(std::make_shared<Scope>(Scope{nullptr, global_functions(context)}));
  scope->variables = variables;
  Renderer renderer(context);
  try {
    return renderer.render(*body_, scope);
  } catch (const Raised&) {
    throw;
  } catch (const Failure& failure) {
    fail("line {}: {}", renderer.line(), failure.what());
  }
}

}  // namespace hexport::jinja
