#pragma once

#include "support/common/failure.h"
#include "tasks/text/jinja/syntax.h"

namespace hexport::jinja {

/// What a template throws of its own accord, with `raise_exception`.
class Raised : public Failure {
 public:
  using Failure::Failure;
};

/// A Jinja template, which runs as it does in the sandbox that Transformers sets up for chats. Failures start with the
/// line.
class Template {
 public:
  explicit Template(std::string_view source);

  Text render(const Dict& variables) const;

 private:
  std::shared_ptr<const Body> body_;
};

}  // namespace hexport::jinja
