#include "runtime/sessions/npu_graphs.h"

#include "core/base/arena.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

using Names = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;

size_t position_of(const std::string& name, const Names& names) {
  for (uint32_t index = 0; index < names.size(); ++index) {
    if (names.Get(index)->string_view() == name) return index;
  }
  fail("the bundle is damaged: it does not account for the NPU's tensor '{}'", name);
}

void check_packages(const BundleFile& file, const stored::NpuGraph& graph,
                    const std::vector<qnn::PackagedOp>& provided) {
  if (graph.op_packages() == nullptr) return;
  for (const flatbuffers::String* name : *graph.op_packages()) {
    if (std::ranges::count(provided, name->str(), &qnn::PackagedOp::package) > 0) continue;
    fail("{} needs the QNN op package {}\n  add --op-package LIB.so:ProviderSymbol", file.name(), name->string_view());
  }
}

/// One layer of the model becomes several of the NPU's nodes, which the lowering names "layer#number".
std::string layer_of(const std::string& node) { return node.substr(0, node.rfind('#')); }

}  // namespace

void check_fit(const BundleFile& file, const stored::NpuGraph& graph, const qnn::Hardware& hardware,
               const qnn::Settings& settings) {
  qnn::require_chip(file.name(), {graph.soc_model(), graph.arch(), graph.vtcm_megabytes()}, hardware.npu(settings.npu));
  qnn::require_release(file.name(), graph.sdk_build()->str(), hardware.build_id);
  if (settings.vtcm_megabytes == 0 || graph.vtcm_megabytes() <= settings.vtcm_megabytes) return;
  fail("{0} takes {1} MB of VTCM, but its budget is {2}\n  compile it again with --vtcm {2}", file.name(),
       graph.vtcm_megabytes(), settings.vtcm_megabytes);
}

void refuse_npu_settings(const BundleFile& file, qnn::Settings settings, const std::vector<qnn::OpPackage>& packages) {
  settings.cpus.clear();  // They place the CPU's own threads too.
  std::vector<std::string> unused = qnn::to_flags(settings);
  if (!packages.empty()) unused.emplace_back("--op-package");
  if (!unused.empty()) fail("{} runs nothing on an NPU, so it has no use for {}", file.name(), join(unused, " "));
}

NpuGraphs::NpuGraphs(const BundleFile& file, uint32_t entry, const std::vector<qnn::OpPackage>& packages,
                     const qnn::Settings& settings)
    : driver_(qnn::open_driver(settings)), hardware_(driver_->hardware()) {
  for (const auto& [callee, graph] : file.npu_graphs(entry)) check_fit(file, *graph, hardware_, settings);
  const std::vector<qnn::PackagedOp> provided = driver_->register_packages(packages);
  for (const auto& [callee, graph] : file.npu_graphs(entry)) {
    check_packages(file, *graph, provided);
    loaded_[callee] = load(file, *graph);
  }
}

NpuGraphs::Loaded NpuGraphs::load(const BundleFile& file, const stored::NpuGraph& stored) {
  const Bytes binary = file.section(stored.section());
  Loaded loaded{driver_->load(binary, stored.name()->str())};
  const qnn::ContextInfo context = driver_->describe(binary);
  const qnn::GraphInfo& graph = *std::ranges::find(context.graphs, stored.name()->str(), &qnn::GraphInfo::name);

  for (const qnn::TensorSpec& input : graph.inputs)
    loaded.arguments.push_back(position_of(input.name, *stored.inputs()));
  std::vector<size_t> sizes(stored.outputs()->size()), offsets = {0};
  for (const qnn::TensorSpec& output : graph.outputs)
    sizes[position_of(output.name, *stored.outputs())] = output.bytes();
  for (const size_t size : sizes) offsets.push_back(offsets.back() + round_up(size, kAlignment));
  for (const qnn::TensorSpec& output : graph.outputs) {
    loaded.results.push_back({offsets[position_of(output.name, *stored.outputs())], output.bytes()});
  }
  loaded.inputs.resize(graph.inputs.size());
  loaded.outputs.resize(graph.outputs.size());
  return loaded;
}

Status NpuGraphs::run(int64_t callee, Inputs inputs, Span<std::byte> results) {
  Loaded& loaded = loaded_[callee];
  for (size_t i = 0; i < loaded.inputs.size(); ++i) {
    const View& argument = inputs[loaded.arguments[i]];
    loaded.inputs[i] = {argument.data, argument.bytes()};
  }
  for (size_t i = 0; i < loaded.outputs.size(); ++i) {
    const auto [offset, size] = loaded.results[i];
    HEXPORT_REQUIRE(fits_within(offset, size, results.size()), "the bundle is damaged: the NPU's results do not fit");
    loaded.outputs[i] = results.subspan(offset, size);
  }
  driver_->execute(loaded.graph, loaded.inputs, loaded.outputs);
  return {};
}

qnn::Usage NpuGraphs::usage() const {
  qnn::Usage total{.shared_buffers = true};
  for (const auto& [callee, loaded] : loaded_) total.add(driver_->usage(loaded.graph));
  std::map<std::string, uint64_t> cycles;
  for (const qnn::LayerCost& node : std::exchange(total.layers, {})) cycles[layer_of(node.name)] += node.cycles;
  for (const auto& [name, count] : cycles) total.layers.push_back({name, count});
  std::ranges::stable_sort(total.layers, std::greater(), &qnn::LayerCost::cycles);
  return total;
}

}  // namespace hexport
