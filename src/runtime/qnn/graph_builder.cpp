#include "runtime/qnn/graph_builder.h"

#include <bit>

#include "runtime/qnn/profile.h"
#include "support/common/failure.h"

namespace hexport::qnn {
namespace {

std::optional<Estimate> read_estimate(const Library& library, abi::Handle profile) {
  Estimate estimate;
  for (const abi::ProfileEvent& event : read_profile(library, profile)) {
    switch (event.type) {
      case abi::ProfileEvent::kEstimatedMicroseconds: estimate.microseconds = event.value; break;
      case abi::ProfileEvent::kEstimatedCycles: estimate.cycles = event.value; break;
      case abi::ProfileEvent::kSpillBytes: estimate.spill_bytes += event.value; break;
      case abi::ProfileEvent::kUncostedKernels: estimate.uncosted += event.value; break;
      default: break;
    }
  }
  return estimate.cycles == 0 ? std::nullopt : std::optional(estimate);
}

/// For every chip, the compiler logs this when it is done.
std::optional<Traffic> traffic_in(const std::map<std::string, uint64_t>& figures) {
  try {
    return Traffic{figures.at("read_total_bytes"), figures.at("write_total_bytes"), figures.at("spill_bytes"),
                   figures.at("fill_bytes")};
  } catch (const std::out_of_range&) {
    return std::nullopt;
  }
}

}  // namespace

ContextBuilder::ContextBuilder(const Library& library, const CompileOptions& options)
    : library_(library), device_(library.create_device(options.soc_model)) {
  std::vector<abi::HtpOption> settings;
  if (options.shares_weights) settings.push_back({abi::HtpOption::kShareWeights, 0, {1}});
  abi::Handle context = nullptr;
  library.call("create a context", abi::kContextCreate, library.backend(), device_.get(), OptionList(settings).get(),
               &context);
  context_ = library.own(context, abi::kContextFree);
}

Bytes ContextBuilder::save() const {
  uint64_t size = 0;
  library_.call("save the context", abi::kContextGetBinarySize, handle(), &size);
  const auto binary = allocate_aligned(size);
  std::fill_n(binary.get(), size, std::byte{0});
  library_.call("save the context", abi::kContextGetBinary, handle(), binary.get(), size, &size);
  return {binary, {binary.get(), size}};
}

GraphBuilder::GraphBuilder(const ContextBuilder& context, const GraphSpec& spec, const CompileOptions& options,
                           Announce announce)
    : library_(context.library()), spec_(spec), announce_(std::move(announce)) {
  // Unless it is told, the library plans for 4 MB of VTCM whatever the chip has.
  const auto level = std::bit_cast<uint32_t>(static_cast<float>(options.optimization_level));
  const OptionList settings({{abi::HtpOption::kOptimization, 0, {abi::HtpOption::kOptimizationLevel, level}},
                             {abi::HtpOption::kVtcmMegabytes, 0, {options.vtcm_megabytes}}});
  library_.call("create a graph", abi::kGraphCreate, context.handle(), spec.name.c_str(), settings.get(), &graph_);

  for (const TensorSpec& tensor : spec.tensors) tensors_.push_back(create_tensor(tensor));
  for (const NodeSpec& node : spec.nodes) nodes_.push_back(describe_node(node));
}

abi::Tensor GraphBuilder::create_tensor(const TensorSpec& spec) {
  if (spec.bytes() > UINT32_MAX) fail("the tensor '{}' is larger than the 4 GB that QNN can address", spec.name);
  const auto& dimensions = dimensions_.emplace_back(spec.shape.begin(), spec.shape.end());
  abi::Tensor tensor{.version = 2,
                     .name = spec.name.c_str(),
                     .role = spec.role,
                     .data_type = spec.data_type,
                     .quantization = {abi::kUndefined, abi::kUndefined},
                     .rank = static_cast<uint32_t>(dimensions.size()),
                     .dimensions = dimensions.data(),
                     .data = spec.data.data(),
                     .data_size = static_cast<uint32_t>(spec.data.size())};
  if (spec.scales.size() == 1) {
    tensor.quantization = {1, abi::Quantization::kPerTensor};
    tensor.quantization.tensor = {spec.scales[0], -spec.zero_point};
  } else if (spec.four_bits && spec.multipliers.size() == 0) {
    tensor.quantization = {1, abi::Quantization::kFewerBits};
    tensor.quantization.fewer_bits = {4, spec.axis, static_cast<uint32_t>(spec.scales.size()), spec.scales.data()};
  } else if (!spec.scales.empty()) {
    auto& pairs = scales_.emplace_back();
    for (const float scale : spec.scales) pairs.push_back({scale, -spec.zero_point});
    tensor.quantization = {1, abi::Quantization::kPerChannel};
    tensor.quantization.channels = {spec.axis, static_cast<uint32_t>(pairs.size()), pairs.data()};
    if (spec.multipliers.size() != 0) {
      const auto blocks = static_cast<uint32_t>(spec.multipliers.size() / pairs.size());
      tensor.quantization = {1, abi::Quantization::kBlocks};
      tensor.quantization.blocks =
          &blocks_.emplace_back(abi::Blocks{spec.axis, pairs.data(), blocks, 4, 0, spec.multipliers.data()});
    }
  }
  library_.call(fmt::format("create the tensor '{}'", spec.name), abi::kTensorCreate, graph_, &tensor);
  return tensor;
}

abi::Node GraphBuilder::describe_node(const NodeSpec& spec) {
  auto& params = params_.emplace_back();
  for (const ParamSpec& param : spec.params) {
    abi::Param& added = params.emplace_back(abi::Param{param.tensor.has_value(), param.name.c_str()});
    if (param.tensor) {
      added.tensor = tensors_[*param.tensor];
    } else {
      added.scalar = param.scalar;
    }
  }
  auto& operands = operands_.emplace_back();
  for (const int index : spec.inputs) operands.push_back(tensors_[index]);
  for (const int index : spec.outputs) operands.push_back(tensors_[index]);
  return {.version = 1,
          .name = spec.name.c_str(),
          .package = spec.package.c_str(),
          .type = spec.type.c_str(),
          .param_count = static_cast<uint32_t>(params.size()),
          .params = params.data(),
          .input_count = static_cast<uint32_t>(spec.inputs.size()),
          .inputs = operands.data(),
          .output_count = static_cast<uint32_t>(spec.outputs.size()),
          .outputs = operands.data() + spec.inputs.size()};
}

std::vector<Rejection> GraphBuilder::validate() {
  std::vector<Rejection> rejections;
  for (int index = 0; index < std::ssize(nodes_); ++index) {
    announce_(fmt::format("validating {} '{}'", nodes_[index].type, nodes_[index].name));
    if (library_.try_call(abi::kBackendValidate, library_.backend(), nodes_[index]) == 0) continue;
    const std::vector<std::string> errors = Library::logged_errors();
    rejections.push_back({index, errors.empty() ? "no reason given" : errors.front()});
  }
  return rejections;
}

Compiled GraphBuilder::finalize() {
  // Adding a node checks next to nothing, and a node that the validator rejects may well compile to wrong answers.
  std::string rejected;
  for (const auto& [index, reason] : validate()) {
    rejected += fmt::format("\n  {} '{}': {}", nodes_[index].type, nodes_[index].name, reason);
  }
  if (!rejected.empty()) fail("Qualcomm's validator rejects these nodes:{}", rejected);

  announce_("compiling the graph");
  for (const abi::Node& node : nodes_) {
    library_.call(fmt::format("add {} '{}'", node.type, node.name), abi::kGraphAddNode, graph_, node);
  }
  const Owned profile = create_profile(library_, abi::kProfileBasic);
  const std::optional<Traffic> traffic = traffic_in(library_.logged_figures(
      [&] { library_.call("compile for the NPU", abi::kGraphFinalize, graph_, profile.get(), nullptr); }));
  return {{}, read_estimate(library_, profile.get()), traffic};
}

}  // namespace hexport::qnn
