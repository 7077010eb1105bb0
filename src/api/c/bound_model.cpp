#include "api/c/bound_model.h"

#include "api/c/boundary.h"
#include "runtime/qnn/sdk.h"
#include "runtime/sessions/batches.h"
#include "runtime/sessions/input_file.h"
#include "runtime/sessions/raw_pixels.h"
#include "support/common/collect.h"
#include "support/common/text.h"

namespace hexport::capi {
namespace {

static_assert(HEXPORT_F32 == static_cast<int>(DType::kF32) && HEXPORT_BOOL + 1 == static_cast<int>(DType::kCount),
              "the header numbers element types as bundles do");

[[noreturn]] void refuse_name(const BundleFile& file, std::string_view role, std::string_view name,
                              const std::vector<std::string>& names) {
  refuse("{} has no {} '{}'\n  choose from {}", file.name(), role, name, join(names));
}

/// Binding may precede every run, so only a refusal allocates.
size_t port_index(const std::vector<Port>& ports, std::string_view name, const BundleFile& file,
                  std::string_view role) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return found - ports.begin();
  refuse_name(file, role, name, collect(ports, &Port::name));
}

uint32_t choose_entry(const BundleFile& file, const std::string& name) {
  if (is_language_model(file)) fail("{} is a language model\n  load it as a chat", file.name());
  if (name.empty()) return 0;
  const std::vector<std::string> names = entry_names(file);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) refuse_name(file, "entry", name, names);
  return found - names.begin();
}

std::vector<HexportPort> describe_ports(const std::vector<Port>& ports) {
  std::vector<HexportPort> described;
  for (const auto& [name, type, varies] : ports) {
    described.push_back({name.c_str(), static_cast<HexportDType>(type.dtype), static_cast<size_t>(type.rank()),
                         type.shape.begin(), type.bytes()});
  }
  return described;
}

}  // namespace

BoundModel::Engine::Engine(const BundleFile& file, uint32_t entry, const LoadOptions& options) {
  if (backend_of(file, options) == HEXPORT_BACKEND_SIM) {
    simulated = simulate_entry(file, entry, options);
  } else {
    session.emplace(file, entry, options.threads, options.extensions, options.npu);
  }
}

BoundModel::BoundModel(BundleFile file, const LoadOptions& options, const Stopwatch& loading)
    : file_(std::move(file)),
      entry_(choose_entry(file_, options.entry)),
      options_(options),
      signature_(file_.signature(entry_)),
      outputs_(file_.outputs(entry_)),
      results_(outputs_),
      given_(signature_.inputs.size()),
      buffers_(outputs_.size()),
      input_ports_(describe_ports(signature_.inputs)),
      output_ports_(describe_ports(outputs_)),
      result_ports_(describe_ports(results_)) {
  const HexportBackend backend = backend_of(file_, options);
  engine(entry_);
  for (const flatbuffers::String* label : *file_->labels()) labels_.push_back(label->c_str());
  const Preprocessing steps = signature_.preprocessing.value_or(Preprocessing());
  info_ = {.target = file_->target()->c_str(),
           .backend = backend,
           .emulated = backend == HEXPORT_BACKEND_HTP && qnn::kEmulated ? 1 : 0,
           .inputs = input_ports_.data(),
           .input_count = input_ports_.size(),
           .outputs = output_ports_.data(),
           .output_count = output_ports_.size(),
           .labels = labels_.data(),
           .label_count = labels_.size(),
           .image_width = static_cast<size_t>(steps.width),
           .image_height = static_cast<size_t>(steps.height),
           .task = name_of(file_.task())};
  timings_.load_ms = loading.milliseconds();
}

const HexportPort& BoundModel::result(std::string_view name) const {
  return result_ports_[port_index(outputs_, name, file_, "output")];
}

void BoundModel::bind_input(std::string_view name, ByteSpan buffer) {
  const size_t index = port_index(signature_.inputs, name, file_, "input");
  const Type& type = signature_.inputs[index].type;
  require_just(buffer.size(), type, name);
  given_[index] = Tensor(type, Bytes(nullptr, buffer));
}

void BoundModel::bind_output(std::string_view name, Span<std::byte> buffer) {
  const size_t index = port_index(outputs_, name, file_, "output");
  require_room(buffer.size(), outputs_[index].type.bytes(), "bytes", name);
  buffers_[index] = buffer.data();
}

void BoundModel::unbind() {
  std::ranges::fill(given_, Tensor());
  std::ranges::fill(buffers_, nullptr);
}

void BoundModel::set_images(const HexportImage* const* images, size_t count) {
  if (count == 0 || count > signature_.batch())
    refuse("{} takes {} at a time, not {}", file_.name(), counted(signature_.batch(), "image"), count);
  const Stopwatch stopwatch;
  std::vector<InputFile> photos;
  for (size_t index = 0; index < count; ++index) photos.emplace_back(image_of(required(images, "images")[index]));
  set_photos(photos, stopwatch);
}

void BoundModel::set_photos(Span<const InputFile> photos, const Stopwatch& since) {
  if (!signature_.preprocessing) refuse("{} has no preprocessing for images\n  give it arrays", file_.name());
  given_.at(0) = load_photos(photos, signature_).front();
  timings_.preprocess_ms = since.milliseconds();
}

void BoundModel::run() {
  const Stopwatch stopwatch;
  for (size_t index = 0; index < given_.size(); ++index) {
    if (!given_[index].present()) refuse("the input '{}' has not been given", signature_.inputs[index].name);
  }
  refuse_raw_pixels(signature_, given_, "the array");
  auto& [session, simulate] = engine(entry_);
  session ? (session->set_inputs(given_), session->run()) : void(simulated_ = simulate(given_));
  for (size_t index = 0; index < buffers_.size(); ++index) {
    const View output = session ? session->output(index) : simulated_[index].view();
    results_[index].type = output, result_ports_[index].bytes = output.bytes();
    if (buffers_[index] != nullptr) std::copy_n(output.data, output.bytes(), buffers_[index]);
  }
  timings_.run_ms = stopwatch.milliseconds();
}

std::vector<Tensor> BoundModel::run_entry(uint32_t entry, const std::vector<Tensor>& inputs) {
  auto& [session, simulate] = engine(entry);
  return session ? session->run(inputs) : simulate(inputs);
}

const HexportPrediction& BoundModel::predict(const HexportImage* image, const PredictOptions& options) {
  if (file_.task() == Task::kTensors)
    refuse("{} has no task, and gives only tensors\n  compile it with --task", file_.name());
  predictor_.ask(options);
  const Stopwatch stopwatch;
  const InputFile photo(image_of(image));
  set_photos({&photo, 1}, stopwatch);
  run();
  const std::optional<Session>& session = engine(entry_).session;
  const std::vector<Tensor> outputs =
      part_of_batch(session ? session->copy_outputs() : simulated_, 0, signature_.batch());
  const ImageSize size = photo.photo()->size();
  HexportPrediction& view = prediction_.hold(predictor_.predict(entry_, outputs, size), predictor_.labels());
  view.width = size.width, view.height = size.height;
  return view;
}

const HexportPrediction& BoundModel::embed_text(std::string_view text) {
  const Stopwatch stopwatch;
  const Predictor::Encoded encoded = predictor_.encode(text);
  timings_.preprocess_ms = encoded.tokenizing_ms;
  timings_.run_ms = stopwatch.milliseconds() - encoded.tokenizing_ms;
  HexportPrediction& view = prediction_.hold(hexport::predict(file_.decoding(), encoded.outputs, {}), {});
  view.truncated = encoded.truncated ? 1 : 0;
  return view;
}

}  // namespace hexport::capi
