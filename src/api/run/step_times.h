#pragma once

#include "api/answers/answer.h"
#include "runtime/sessions/session.h"

namespace hexport::api {

/// Runs a session so many times on the inputs that it has, and adds the median time of each step and each kind of step.
void describe_step_times(Session& session, const stored::Graph& program, int runs, Answer& answer);

}  // namespace hexport::api
