#include "engine/bundle_file.h"

#include "ops/attributes.h"
#include "ops/call.h"
#include "support/failure.h"

namespace hexport {
namespace {

Preprocessing preprocessing_of(const stored::Preprocessing& stored) {
  Preprocessing steps{.width = stored.width(),
                      .height = stored.height(),
                      .resize_width = stored.resize_width(),
                      .resize_height = stored.resize_height(),
                      .shortest_edge = stored.shortest_edge(),
                      .filter = static_cast<Filter>(stored.filter()),
                      .resize_in_float = stored.resize_in_float(),
                      .rescale = stored.rescale()};
  std::copy_n(stored.mean()->begin(), std::min(stored.mean()->size(), 3u), steps.mean.begin());
  std::copy_n(stored.std()->begin(), std::min(stored.std()->size(), 3u), steps.std.begin());
  validate(steps);
  return steps;
}

}  // namespace

BundleFile::BundleFile(Bytes bytes, std::string name) : bytes_(std::move(bytes)), name_(std::move(name)) {
  const Result<Bundle> opened = Bundle::open(bytes_.span());
  if (!opened) {
    fail("cannot load {}: {}\n  {}", name_, opened.error().message,
         Bundle::has_magic(bytes_.span()) ? "copy it again, or compile it again"
                                          : "`hexport compile` makes one from a model");
  }
  bundle_ = *opened;
}

Signature BundleFile::signature(uint32_t index) const {
  Signature signature;
  for (const stored::Node* node : *entry(index).program()->nodes()) {
    if (node->role() == stored::Role::Input)
      signature.inputs.push_back({node->name()->str(), unwrap(type_of(*node), name_)});
  }
  if (const stored::Preprocessing* steps = entry(index).preprocessing())
    signature.preprocessing = preprocessing_of(*steps);
  return signature;
}

std::vector<Port> BundleFile::outputs(uint32_t index) const {
  const stored::Graph& program = *entry(index).program();
  std::vector<Port> ports;
  for (const stored::Output* output : *program.outputs()) {
    if (static_cast<uint32_t>(output->node()) >= program.nodes()->size())
      fail("{} is damaged: an output is missing", name_);
    ports.push_back({output->name()->str(), unwrap(type_of(*program.nodes()->Get(output->node())), name_)});
  }
  return ports;
}

std::vector<std::pair<int64_t, const stored::NpuGraph*>> BundleFile::npu_graphs(uint32_t index) const {
  std::vector<std::pair<int64_t, const stored::NpuGraph*>> graphs;
  for (const stored::Node* node : *entry(index).program()->nodes()) {
    if (node->role() != stored::Role::Op || OpId{node->op()} != Call::kId) continue;
    const int64_t callee = unwrap(decode<Call>(span_of(node->attributes())), name_).callee;
    if (callee < 0 || callee >= bundle_->callees()->size()) fail("{} is damaged: a call has no callee", name_);
    if (const stored::NpuGraph* graph = bundle_->callees()->Get(callee)->npu()) graphs.emplace_back(callee, graph);
  }
  return graphs;
}

}  // namespace hexport
