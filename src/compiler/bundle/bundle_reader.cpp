#include "compiler/bundle/bundle_reader.h"

#include <cmath>
#include <map>

#include "compiler/ir/nibbles.h"
#include "core/ops/product.h"
#include "runtime/generation/npu_tensors.h"
#include "runtime/generation/stored_model.h"
#include "support/common/collect.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

class GraphReader {
 public:
  explicit GraphReader(const BundleFile& file) : file_(file) {}

  Graph read(const stored::Graph& source) {
    try {
      for (const stored::Node* node : *source.nodes()) add(*node);
      for (const stored::Output* output : *source.outputs()) {
        graph_.add_output(output->name()->str(), earlier(output->node()));
      }
    } catch (const Failure& failure) {
      fail("{} is damaged: {}\n  copy it again, or compile it again", file_.name(), failure.what());
    }
    return std::exchange(graph_, {});
  }

 private:
  void add(const stored::Node& from) {
    const std::string name = from.name()->str();
    const Type type = unwrap(type_of(from), name);
    const Encoding encoding = from.encoding() != nullptr ? encoding_of(from, type) : Encoding();
    graph_.set_scope(name);
    Node& node = make(from, type, encoding).node();
    if (node.type != type) fail("{} does not have the type that it declares", describe(node));
    if (from.port() >= static_cast<uint8_t>(PortRole::kCount)) fail("{} has an unknown port", describe(node));
    node.encoding = encoding;
    if (encoding.block != 0 && !encoding.four_bits) {  // As version 1 stored it.
      node.stored = pack_nibbles(node.stored, encoding.block);
      node.encoding.four_bits = true;
    }
    node.port = PortRole{from.port()};
  }

  Value make(const stored::Node& from, const Type& type, const Encoding& encoding) {
    switch (from.role()) {
      case stored::Role::Input: return graph_.add_input(from.name()->str(), type);
      case stored::Role::State: return graph_.add_state(from.name()->str(), type);
      case stored::Role::Constant: return constant(from, type, encoding);
      case stored::Role::Op: return op(from);
    }
    fail("'{}' has an unknown role", from.name()->string_view());
  }

  Value op(const stored::Node& from) {
    std::vector<Value> inputs;
    for (const NodeId id : span_of(from.inputs())) inputs.push_back(id == kNoNode ? Value() : earlier(id));
    return graph_.add(Op(OpId{from.op()}, span_of(from.attributes())), inputs);
  }

  Value constant(const stored::Node& from, const Type& type, const Encoding& encoding) {
    const Type kept = encoding.four_bits ? nibbles_type(type.shape, encoding.block)
                                         : Type{encoding ? encoding.dtype : type.dtype, type.shape};
    const Bytes& bytes = section(from.section());
    if (from.offset() % kAlignment != 0 || !fits_within(from.offset(), kept.bytes(), bytes.size())) {
      fail("the constant '{}' lies outside its section", from.name()->string_view());
    }
    // Not add_constant, which would make f32 of the narrower floats that a program keeps as they are.
    return graph_.add_copy({.role = Node::Role::kConstant,
                            .name = from.name()->str(),
                            .type = type,
                            .stored = {kept, bytes.part(from.offset(), kept.bytes())}},
                           {});
  }

  static Encoding encoding_of(const stored::Node& from, const Type& type) {
    const stored::Encoding& kept = *from.encoding();
    Encoding encoding{DType{kept.dtype()},
                      {kept.scales()->begin(), kept.scales()->end()},
                      kept.zero_point(),
                      kept.block(),
                      kept.four_bits()};
    if (!suits(encoding, type, from.role())) fail("the encoding of '{}' is malformed", from.name()->string_view());
    return encoding;
  }

  static bool suits(const Encoding& encoding, const Type& type, stored::Role role) {
    if (type.dtype != DType::kF32 && !(role == stored::Role::Input && type.dtype == DType::kU8)) return false;
    if ((encoding.block != 0 || encoding.four_bits) &&
        (role != stored::Role::Constant || encoding.block < 0 || encoding.dtype != DType::kI8 || type.rank() != 2 ||
         type.shape[1] % 2 != 0 || type.shape[1] % std::max(encoding.block, 1) != 0))
      return false;
    if (encoding.dtype == DType::kF16) return encoding.scales.empty();
    if (!is_integer(encoding.dtype) || encoding.dtype == DType::kI64) return false;
    const bool per_channel = role == stored::Role::Constant && type.rank() > 0 && type.shape[0] > 0 &&
                             std::ssize(encoding.scales) == type.shape[0];
    return (encoding.scales.size() == 1 || per_channel) &&
           std::ranges::all_of(encoding.scales, [](float scale) { return std::isfinite(scale) && scale > 0; }) &&
           encoding.zero_point >= encoding.lowest_code() && encoding.zero_point <= encoding.highest_code();
  }

  Value earlier(NodeId id) {
    if (id < 0 || id >= graph_.size()) fail("it reads a value that nothing has made");
    return graph_.value(id);
  }

  /// Each is looked up once, since that computes its checksum.
  const Bytes& section(uint32_t index) {
    const auto [known, added] = sections_.try_emplace(index);
    if (added) known->second = file_.share(unwrap(file_.bundle().host_section(index), "its constants"));
    return known->second;
  }

  const BundleFile& file_;

  std::map<uint32_t, Bytes> sections_;
  Graph graph_;
};

Recipe recipe_of(const flatbuffers::Vector<flatbuffers::Offset<stored::Rewrite>>* rewrites) {
  Recipe recipe;
  if (rewrites == nullptr) return recipe;
  for (const stored::Rewrite* rewrite : *rewrites) {
    Sites& sites = recipe.emplace_back(AppliedTransform{rewrite->name()->str()}).sites;
    for (const stored::Site* site : *rewrite->sites())
      sites[site->node()].assign(site->numbers()->begin(), site->numbers()->end());
  }
  return recipe;
}

/// Version 1 has no roles: a stage's ports go by their names, and its products by their order.
void restore_roles(Graph& stage) {
  using enum PortRole;
  const std::map<std::string_view, PortRole> roles = {
      {"x", kStream},           {npu_tensor::kTokens, kTokens}, {npu_tensor::kEmbeddings, kEmbeddings},
      {npu_tensor::kCos, kCos}, {npu_tensor::kSin, kSin},       {npu_tensor::kMask, kMask}};
  for (NodeId id = 0, products = 0; id < stage.size(); ++id) {
    Node& node = stage[id];
    if (node.role == Node::Role::kInput && roles.contains(node.name)) node.port = roles.at(node.name);
    if (node.op.is<MatMul>() && stage[node.inputs[1]].role != Node::Role::kState)
      node.port = products++ == 0 ? kKeys : kValues;
  }
}

}  // namespace

Graph read_quantized_graph(const BundleFile& file, uint32_t entry) {
  const stored::Graph* graph = file.entry(entry).quantized();
  if (graph == nullptr) {
    fail("{} has no quantized graph: it was compiled for {}\n  compile the model for an NPU, such as --target iq-9075",
         file.name(), file->target()->string_view());
  }
  return GraphReader(file).read(*graph);
}

Graph read_program(const BundleFile& file, uint32_t entry) {
  return GraphReader(file).read(*file.entry(entry).program());
}

std::vector<GraphOutput> read_witnesses(const BundleFile& file, uint32_t entry) {
  const stored::Entry& kept = file.entry(entry);
  const stored::Graph& graph = *(kept.quantized() != nullptr ? kept.quantized() : kept.program());
  if (graph.witnesses() == nullptr) return {};
  return collect(*graph.witnesses(), [&](const stored::Output* witness) {
    if (static_cast<uint32_t>(witness->node()) >= graph.nodes()->size())
      fail("{} is damaged: a value is missing", file.name());
    return GraphOutput{witness->name()->str(), witness->node()};
  });
}

std::vector<Graph> read_stages(const BundleFile& file) {
  GraphReader reader(file);
  std::vector<Graph> stages;
  for (const stored::Graph* stage : *language_model_of(file).stages()) stages.push_back(reader.read(*stage));
  if (language_model_of(file).recipes() == nullptr) std::ranges::for_each(stages, restore_roles);
  if (stages.empty()) fail("{} was compiled for {}, not for an NPU", file.name(), file->target()->string_view());
  return stages;
}

Recipe read_recipe(const BundleFile& file, uint32_t entry) { return recipe_of(file.entry(entry).rewrites()); }

std::vector<Recipe> read_stage_recipes(const BundleFile& file) {
  std::vector<Recipe> recipes;
  if (language_model_of(file).recipes() == nullptr) return recipes;
  for (const stored::Recipe* recipe : *language_model_of(file).recipes())
    recipes.push_back(recipe_of(recipe->rewrites()));
  return recipes;
}

}  // namespace hexport
