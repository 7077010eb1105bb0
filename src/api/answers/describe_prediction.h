#pragma once

#include "api/answers/answer.h"
#include "tasks/predictions/prediction.h"

namespace hexport::api {

/// Adds to one input's result all of a prediction that is not in a file.
void describe_prediction(Task task, const Prediction& found, const std::vector<std::string>& labels, Json& result);

/// The rows for such a result, which may come from a board.
void describe_result(const Json& result, Answer& answer);

/// The key for the path of a task's map.
inline const char* map_key(Task task) { return task == Task::kSegment ? "mask" : "depth"; }

}  // namespace hexport::api
