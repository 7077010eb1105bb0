#include "runtime/sessions/bundle_file.h"

#include <cstring>

#include "core/executor/container.h"
#include "core/ops/attributes.h"
#include "core/ops/by_index.h"
#include "core/ops/call.h"
#include "runtime/sessions/byte_inputs.h"
#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/json/json.h"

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
                      .rescale = stored.rescale(),
                      .crop_rounds_to_even = stored.crop_rounds_to_even(),
                      .letterbox = stored.letterbox()};
  std::copy_n(stored.mean()->begin(), std::min(stored.mean()->size(), 3u), steps.mean.begin());
  std::copy_n(stored.std()->begin(), std::min(stored.std()->size(), 3u), steps.std.begin());
  validate(steps);
  return steps;
}

bool takes_photos(const std::vector<Port>& inputs, const Preprocessing& steps) {
  if (inputs.size() != 1 || inputs[0].type.rank() != 4) return false;
  const int64_t batch = std::max<int64_t>(inputs[0].type.shape[0], 1);
  return inputs[0].type == Type{DType::kF32, {batch, 3, steps.height, steps.width}} ||
         inputs[0].type == Type{DType::kF32, {batch, steps.height, steps.width, 3}};
}

CustomOp::Attribute attribute_of(const stored::Attribute& kept) {
  CustomOp::Attribute attribute{kept.is_list(),
                                {kept.integers()->begin(), kept.integers()->end()},
                                {kept.floats()->begin(), kept.floats()->end()}};
  for (const flatbuffers::String* text : *kept.strings()) attribute.strings.push_back(text->str());
  if (!attribute.integers.empty() + !attribute.floats.empty() + !attribute.strings.empty() > 1) {
    fail("the bundle is damaged: the attribute '{}' has several types", kept.name()->string_view());
  }
  return attribute;
}

Type operand_type(const stored::TensorType& kept, const std::string& file) {
  return unwrap(type_of(kept.dtype(), span_of(kept.shape())), file);
}

}  // namespace

BundleFile::BundleFile(Bytes bytes, std::string name) : bytes_(std::move(bytes)), name_(std::move(name)) {
  if (version() > kFormatVersion) {
    fail(
        "cannot load {}: its format is version {}, but hexport {} reads none newer than {}\n"
        "  update hexport, or compile the model again with this one",
        name_, version(), HEXPORT_VERSION, kFormatVersion);
  }
  const Result<Bundle> opened = Bundle::open(bytes_.span());
  if (!opened) {
    fail("cannot load {}: {}\n  {}", name_, opened.error().message,
         Bundle::has_magic(bytes_.span()) ? "copy it again, or compile it again"
                                          : "`hexport compile` makes one from a model");
  }
  bundle_ = *opened;
}

uint32_t BundleFile::version() const {
  if (!Bundle::has_magic(bytes_.span()) || bytes_.size() < sizeof(Header)) return 0;
  Header header;
  std::memcpy(&header, bytes_.data(), sizeof header);
  return header.version;
}

Task BundleFile::task() const {
  if (bundle_->language_model() != nullptr) return Task::kGenerate;
  if (bundle_->task() == nullptr) return bundle_->labels()->size() > 0 ? Task::kClassify : Task::kTensors;
  const Task named = task_named(bundle_->task()->string_view()).value_or(Task::kTensors);
  return named == Task::kGenerate ? Task::kTensors : named;
}

Decoding BundleFile::decoding() const {
  const stored::Decoding* kept = bundle_->decoding();
  if (kept == nullptr) return {task()};
  const Span<const int32_t> read = span_of(kept->outputs());
  return {task(), Layout{kept->layout()}, {read.begin(), read.end()}, kept->classes(), kept->scale(), kept->bias()};
}

std::vector<std::string> BundleFile::labels() const { return collect(*bundle_->labels(), &flatbuffers::String::str); }

Settings BundleFile::import_options() const {
  const char* text = bundle_->import_options() != nullptr ? bundle_->import_options()->c_str() : "{}";
  return {parse_json(text, name_), name_};
}

Signature BundleFile::signature(uint32_t entry) const {
  Signature signature;
  for (const stored::Node* node : *this->entry(entry).program()->nodes()) {
    if (node->role() == stored::Role::Input)
      signature.inputs.push_back({node->name()->str(), unwrap(type_of(*node), name_)});
  }
  for (const auto& [index, bytes] : find_byte_inputs(*this->entry(entry).program()))
    signature.inputs[index].type.dtype = DType::kF32;
  if (const stored::Preprocessing* steps = this->entry(entry).preprocessing())
    signature.preprocessing = preprocessing_of(*steps);
  if (signature.preprocessing && !takes_photos(signature.inputs, *signature.preprocessing))
    fail("{} is damaged: its preprocessing does not fit its input", name_);
  const Span<const uint8_t> axes = span_of(this->entry(entry).padded_axes());
  signature.padded_axes.assign(axes.begin(), axes.end());
  if (!axes.empty() && axes.size() != signature.inputs.size() + this->entry(entry).program()->outputs()->size())
    fail("{} is damaged: its padding does not fit its ports", name_);
  return signature;
}

std::vector<Port> BundleFile::outputs(uint32_t entry) const {
  const stored::Graph& program = *this->entry(entry).program();
  std::vector<Port> ports;
  for (const stored::Output* output : *program.outputs()) {
    if (static_cast<uint32_t>(output->node()) >= program.nodes()->size())
      fail("{} is damaged: an output is missing", name_);
    const stored::Node& node = *program.nodes()->Get(output->node());
    ports.push_back({output->name()->str(), unwrap(type_of(node), name_), OpId{node.op()} == Shorten::kId});
  }
  return ports;
}

std::vector<std::string> BundleFile::formulation(uint32_t entry) const {
  const auto* kept = this->entry(entry).formulation();
  return kept != nullptr ? collect(*kept, &flatbuffers::String::str) : std::vector<std::string>();
}

std::vector<int64_t> BundleFile::callees(uint32_t entry) const {
  const Span<const int32_t> parts = span_of(this->entry(entry).parts());
  std::vector<int64_t> called(parts.begin(), parts.end());
  for (const stored::Node* node : *this->entry(entry).program()->nodes()) {
    if (node->role() != stored::Role::Op || OpId{node->op()} != Call::kId) continue;
    called.push_back(unwrap(decode<Call>(span_of(node->attributes())), name_).callee);
  }
  return called;
}

const stored::Callee& BundleFile::callee(int64_t index) const {
  if (index < 0 || index >= bundle_->callees()->size()) fail("{} is damaged: a call has no callee", name_);
  return *bundle_->callees()->Get(index);
}

std::optional<CustomOp> BundleFile::custom_op(int64_t index) const {
  const stored::CustomOp* kept = callee(index).custom();
  if (kept == nullptr) return std::nullopt;
  CustomOp op{kept->domain()->str(), kept->type()->str(), kept->node()->str()};
  for (const stored::Attribute* from : *kept->attributes()) op.attributes[from->name()->str()] = attribute_of(*from);
  for (const stored::TensorType* type : *kept->inputs()) op.inputs.push_back(operand_type(*type, name_));
  for (const stored::TensorType* type : *kept->outputs()) op.outputs.push_back(operand_type(*type, name_));
  return op;
}

bool BundleFile::uses_npu() const {
  return std::ranges::any_of(*bundle_->callees(), [](const stored::Callee* one) { return one->npu() != nullptr; });
}

std::vector<std::pair<int64_t, const stored::NpuGraph*>> BundleFile::npu_graphs(uint32_t entry) const {
  std::vector<std::pair<int64_t, const stored::NpuGraph*>> graphs;
  for (const int64_t called : callees(entry)) {
    if (const stored::NpuGraph* graph = callee(called).npu()) graphs.emplace_back(called, graph);
  }
  return graphs;
}

std::vector<std::string> entry_names(const BundleFile& file) {
  return collect(*file->entries(), [](const stored::Entry* entry) { return entry->name()->str(); });
}

void check_backend(const BundleFile& file, std::string_view backend) {
  const bool for_npu = file.uses_npu();
  if (backend != "auto" && (backend == "cpu") == for_npu) {
    fail("{} was compiled for {}, so it cannot run with --backend {}\n  compile the model again with --target {}",
         file.name(), file->target()->str(), backend, for_npu ? "cpu" : "iq-9075, or your chip");
  }
}

}  // namespace hexport
