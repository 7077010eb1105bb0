#pragma once

#include <map>

#include "compiler/ir/graph.h"
#include "support/json/json.h"

namespace hexport {

/// Finds a Llama-family decoder's weights in the graph of its ONNX export, by what the graph does with them, and gives
/// them the names and layouts of a checkpoint. It does not see all that the graph does: only running both shows that.
std::map<std::string, Tensor> find_decoder_weights(Graph& graph, const Settings& config, int64_t head_size);

}  // namespace hexport
