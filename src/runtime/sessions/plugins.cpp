#include "runtime/sessions/plugins.h"

#include <dlfcn.h>

#include "support/common/failure.h"

namespace hexport {
namespace {

static_assert(HEXPORT_OP_MAX_RANK == kMaxRank && HEXPORT_OP_BOOL == static_cast<int>(DType::kBool) &&
                  HEXPORT_OP_BOOL + 1 == static_cast<int>(DType::kCount),
              "plug-ins number the element types as DType does");

HexportOpTensor to_plugin(const Type& type, const std::byte* data = nullptr) {
  HexportOpTensor tensor{static_cast<int32_t>(type.dtype), type.rank(), {}, const_cast<std::byte*>(data)};
  std::ranges::copy(type.shape, tensor.shape);
  return tensor;
}

Result<Type> from_plugin(const HexportOpTensor& tensor) {
  HEXPORT_REQUIRE(tensor.dtype > HEXPORT_OP_NONE && tensor.dtype <= HEXPORT_OP_BOOL, "it has no element type");
  HEXPORT_REQUIRE(tensor.rank >= 0 && tensor.rank <= kMaxRank, "its rank is not between 0 and 8");
  const Type type{static_cast<DType>(tensor.dtype), Shape(std::span(tensor.shape, tensor.rank))};
  HEXPORT_TRY(type.validate());
  return type;
}

template <class T>
const T* data_or_null(const std::vector<T>& items) {
  return items.empty() ? nullptr : items.data();
}

}  // namespace

Plugins::Plugins(const std::vector<Path>& files) {
  for (const Path& file : files) load(file);
}

void Plugins::load(const Path& file) {
  // Given a bare name, the loader would search the system's folders instead.
  void* library = ::dlopen(std::filesystem::absolute(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail("cannot load the plug-in {}: {}", file.string(), ::dlerror());
  const auto describe = reinterpret_cast<decltype(&hexport_plugin)>(::dlsym(library, "hexport_plugin"));
  const HexportPlugin* plugin = describe != nullptr ? describe() : nullptr;
  if (plugin == nullptr) {
    fail("{} is not a hexport plug-in: it has no hexport_plugin()\n  a QNN op package goes with --op-package",
         file.string());
  }
  if (plugin->version != HEXPORT_PLUGIN_VERSION) {
    fail(
        "{} was built for version {} of the plug-in interface, but this hexport has version {}\n"
        "  build it with the header that `hexport op-package` writes",
        file.string(), plugin->version, HEXPORT_PLUGIN_VERSION);
  }
  for (const HexportOperator& code : std::span(plugin->operators, plugin->operator_count)) {
    if (code.domain == nullptr || code.type == nullptr || code.infer == nullptr || code.compute == nullptr) {
      fail("an operator of {} lacks its domain, type, infer or compute", file.string());
    }
    if (operators_.try_emplace({code.domain, code.type}, &code).first->second != &code) {
      fail("{} defines {} again\n  give one plug-in for each operator", file.string(),
           qualified_name({code.domain, code.type}));
    }
  }
}

const HexportOperator* Plugins::find(const CustomOp& op) const {
  const auto found = operators_.find({op.domain, op.type});
  return found == operators_.end() ? nullptr : found->second;
}

std::optional<std::vector<Type>> Plugins::infer(const CustomOp& op) const {
  const HexportOperator* code = find(op);
  if (code == nullptr) return std::nullopt;
  return PluginCall(*code, op).infer();
}

PluginCall::PluginCall(const HexportOperator& code, CustomOp op)
    : code_(code),
      op_(std::move(op)),
      offsets_(result_offsets(op_)),
      inputs_(op_.inputs.size()),
      outputs_(op_.outputs.size()) {
  for (const auto& [name, attribute] : op_.attributes) {
    std::vector<const char*>& strings = strings_.emplace_back(attribute.strings.size());
    std::ranges::transform(attribute.strings, strings.begin(), [](const std::string& text) { return text.c_str(); });
    attributes_.push_back({name.c_str(), std::max({attribute.integers.size(), attribute.floats.size(), strings.size()}),
                           data_or_null(attribute.integers), data_or_null(attribute.floats), data_or_null(strings)});
  }
}

std::vector<Type> PluginCall::infer() {
  for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i] = to_plugin(op_.inputs[i]);
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = to_plugin(op_.outputs[i]);
  invoke(code_.infer);
  std::vector<Type> types;
  for (const HexportOpTensor& output : outputs_) {
    const Result<Type> type = from_plugin(output);
    if (!type) refuse(fmt::format("it inferred an output that cannot exist: {}", type.error().message));
    types.push_back(*type);
  }
  return types;
}

void PluginCall::compute(Inputs inputs, Span<std::byte> results) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (Type(inputs[i]) != op_.inputs[i]) refuse("it was inferred for other inputs");
    inputs_[i] = to_plugin(inputs[i], inputs[i].data);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!fits_within(offsets_[i], op_.outputs[i].bytes(), results.size())) refuse("its outputs have no room");
    outputs_[i] = to_plugin(op_.outputs[i], results.data() + offsets_[i]);
  }
  invoke(code_.compute);
}

void PluginCall::invoke(const char* (*function)(const HexportOpCall*)) {
  const HexportOpCall call{attributes_.data(), attributes_.size(), inputs_.data(),
                           inputs_.size(),     outputs_.data(),    outputs_.size()};
  if (const char* message = function(&call)) refuse(message);
}

void PluginCall::refuse(std::string_view reason) const {
  fail("the plug-in for {} fails on '{}': {}", qualified_name(op_), op_.node, reason);
}

}  // namespace hexport
