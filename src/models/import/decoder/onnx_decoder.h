// Language models, from their ONNX exports.
#pragma once

#include <map>
#include <optional>

#include "compiler/ir/graph.h"
#include "compiler/ir/interpreter.h"
#include "compiler/model/model.h"
#include "support/common/reporter.h"
#include "support/json/json.h"
#include "support/platform/file.h"

namespace hexport {

/// The ONNX file that `model` is, or that it holds in place of a checkpoint's weights, if that file takes any number of
/// tokens with past keys and values under Optimum's names.
std::optional<Path> find_onnx_decoder(const std::string& model);

/// The model that an ONNX file seems to be, and what the file itself makes of some tokens, to prove that by.
struct OnnxDecoder {
  Model model;
  std::vector<Token> tokens;
  std::vector<int64_t> positions;  ///< Far apart if the file lets us choose, so that RoPE's slow channels turn too.
  Tensor logits;                   ///< After each token, or after the last.
};

/// config.json and tokenizer.json lie beside the file, or in the folder above.
OnnxDecoder import_onnx_decoder(const Path& path, const Machine& machine, Reporter& reporter);

[[noreturn]] void refuse_onnx_decoder(const Path& path, std::string_view cause);

/// Finds a Llama-family decoder's weights in the graph of its ONNX export, by what the graph does with them, and gives
/// them the names and layouts of a checkpoint. It does not see all that the graph does: only running both shows that.
std::map<std::string, Tensor> find_decoder_weights(Graph& graph, const Settings& config, int64_t head_size);

}  // namespace hexport
