#pragma once

#include <map>

#include "compiler/ir/graph.h"
#include "runtime/generation/rope.h"
#include "runtime/generation/sight.h"
#include "runtime/sessions/plugins.h"
#include "support/common/custom_op.h"
#include "support/common/obstacle.h"
#include "tasks/predictions/decoding.h"
#include "tasks/text/language.h"
#include "tasks/text/text_settings.h"
#include "tasks/text/tokenizer.h"

namespace hexport {

/// The tokens of an output [1, prefix + rows * columns, channels] as patches of the image.
struct PatchGrid {
  int prefix = 0;
  int rows = 0;
  int columns = 0;
};

struct Origin {
  std::string name, revision, architecture;
  uint64_t float_bytes = 0;
};

/// One network as its author trained it, with the source's names and layouts.
struct Component : Origin {
  /// Float graphs, each of which takes the stream that the one before it gives. Their weights stay mapped from the
  /// source, so only the stage that is being worked on takes memory. A network with a cache has a lookup of tokens, a
  /// stage for each block, and a head. Any other is one stage.
  std::vector<Graph> stages = std::vector<Graph>(1);

  /// What follows the one stage, if that ends in choices. Its outputs are then the model's (see compiler/ir/tail.h).
  std::optional<Graph> tail;

  std::string shape_name;            ///< "seq=128", if it is one of several that differ by their --shape.
  std::vector<uint8_t> padded_axes;  ///< As in a bundle's entry.

  std::optional<Preprocessing> preprocessing;
  std::map<std::string, PatchGrid> grids;  ///< By output.
  std::vector<std::string> labels;
  Decoding decoding;                             ///< Of the model's outputs, which are the tail's if it has one.
  std::optional<TextSettings> text;              ///< If it takes text.
  std::map<std::string, std::string> operators;  ///< The source's operator, by the name of its node.
  std::vector<CustomOp> custom_ops;              ///< By their Call's callee.

  /// All that could not be imported, custom ops aside. With any, a stage may lack outputs and is only good to check.
  std::vector<Obstacle> obstacles;

  /// The tower for texts, beside one for photos. It runs once for each label, so it stays on the CPU.
  bool is_text_tower() const { return text && decoding.matches_texts(); }

  bool is_staged() const { return stages.size() > 1; }

  /// How many photos one run takes.
  int64_t batch() const { return preprocessing ? graph()[graph().inputs()[0]].type.shape[0] : 1; }

  /// Of a component that is one stage.
  Graph& graph() { return stages.front(); }
  const Graph& graph() const { return stages.front(); }
};

struct Model : Origin {
  Task task = Task::kTensors;
  std::vector<Component> components;  ///< In the order in which data flows; or one network at each of its sizes.
  std::vector<CustomOp> custom_ops;   ///< Of all the components, whose Calls are numbered by this list.
  std::shared_ptr<const Plugins> plugins;

  // For generating text, which the last component does.
  Language language;
  RopeSettings rope;
  int64_t trained_context = 0;   ///< 0 if the source does not say.
  std::optional<Vision> vision;  ///< How the first component takes photos, if it is an encoder.
  std::string merged_adapter;

  /// Computes a custom op by its plug-in: a Machine's `call`.
  void call(int64_t callee, Inputs inputs, Span<std::byte> results) const;

  const std::vector<Graph>& stages() const { return components.back().stages; }

  /// The lookup's table [vocabulary, width].
  const Tensor& embedding() const {
    const Graph& lookup = stages().front();
    return lookup[lookup[lookup.outputs()[0].node].inputs[0]].stored;
  }
  int64_t vocabulary() const { return embedding().shape()[0]; }
  int64_t width() const { return embedding().shape()[1]; }
  Tokenizer tokenizer() const { return {language.tokenizer.text(), "tokenizer.json"}; }
};

}  // namespace hexport
