// The package's private half: hexport.hpp, on arrays of bytes and without the GIL. Its Python half gives those their
// types, and lets one thread at a time use a handle.

#include <hexport/hexport.hpp>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <span>

#include "jobs.h"
#include "reply_stream.h"

namespace {

using namespace hexport::python;

using Strings = std::vector<std::string>;
using Writable = nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// The text of `bytes` in place, or null for None.
const char* c_string_in(nb::handle encoded) {
  return encoded.is_none() ? nullptr : nb::cast<nb::bytes>(encoded).c_str();
}

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const hexport::Error& error) {
    if (error.status() == HEXPORT_OUT_OF_MEMORY) throw std::bad_alloc();
    const char* name = error.status() == HEXPORT_FAILED ? "Error" : "UsageError";
    PyErr_SetObject(nb::module_::import_("hexport._errors").attr(name).ptr(), text_of(error.what()).ptr());
  }
}

/// A list as C takes one, with the strings that it points to.
class StringList {
 public:
  explicit StringList(nb::handle list) {
    for (const nb::handle item : list) strings_.push_back(string_in(item));
    for (const std::string& string : strings_) pointers_.push_back(string.c_str());
    pointers_.push_back(nullptr);
  }

  const char* const* get() const { return pointers_.data(); }

 private:
  Strings strings_;
  std::vector<const char*> pointers_;
};

/// Loads a model or a chat from a path in `bytes`, or else from an array, which must outlive it.
template <class Loaded, class Holder = Loaded>
void load(Holder* place, nb::handle source, size_t threads, const char* entry, const char* backend, nb::handle settings,
          nb::handle plugins, nb::handle packages) {
  const StringList lists[] = {StringList(settings), StringList(plugins), StringList(packages)};
  hexport::LoadOptions options;
  options.threads = threads;
  options.entry = entry;
  options.backend = backend;
  options.npu_settings = lists[0].get();
  options.plugins = lists[1].get();
  options.op_packages = lists[2].get();
  const bool is_path = nb::isinstance<nb::bytes>(source);
  const std::string path = is_path ? string_in(source) : "";
  const Readable memory = is_path ? Readable() : nb::cast<Readable>(source);
  const nb::gil_scoped_release released;
  new (place) Holder(is_path ? Loaded(path, options) : Loaded(memory.data(), memory.size(), options));
}

/// The image that a `RawImage` describes, and which that must outlive.
hexport::Image image_in(nb::handle raw) {
  if (const char* path = c_string_in(raw.attr("path"))) return hexport::Image::file(path);
  const auto number = [&](const char* name) { return nb::cast<size_t>(raw.attr(name)); };
  const auto data = nb::cast<Readable>(raw.attr("data"), /*convert=*/false);
  hexport::Image image = hexport::Image::frame(static_cast<HexportImageFormat>(number("format")), data.data(),
                                               data.size(), number("width"), number("height"));
  image.colours = static_cast<HexportColours>(number("colours"));
  image.stride = number("stride");
  image.chroma_offset = number("chroma_offset");
  return image;
}

nb::list list_ports(const HexportPort* ports, size_t count) {
  nb::list list;
  for (const HexportPort* port = ports; port < ports + count; ++port) {
    const std::vector<int64_t> shape(port->shape, port->shape + port->rank);
    list.append(nb::make_tuple(text_of(port->name), static_cast<int>(port->dtype), shape));
  }
  return list;
}

nb::tuple describe(const hexport::Model& model) {
  const HexportModelInfo& info = model.info();
  nb::list labels;
  for (size_t index = 0; index < info.label_count; ++index) labels.append(text_of(info.labels[index]));
  return nb::make_tuple(text_of(info.target), static_cast<int>(info.backend), info.emulated != 0,
                        list_ports(info.inputs, info.input_count), list_ports(info.outputs, info.output_count), labels,
                        info.image_width, info.image_height, info.task);
}

void set_images(hexport::Model& model, const nb::list& raw) {
  std::vector<hexport::Image> images;
  for (const nb::handle each : raw) images.push_back(image_in(each));
  const nb::gil_scoped_release released;
  model.set_images(images);
}

/// The buffers are in the order of the ports. There are no inputs after `set_images`. Returns the outputs' shapes.
std::vector<std::vector<int64_t>> run(hexport::Model& model, const std::vector<Readable>& inputs,
                                      const std::vector<Writable>& outputs) {
  const HexportModelInfo& info = model.info();
  for (size_t index = 0; index < std::min(inputs.size(), info.input_count); ++index)
    model.bind_input(info.inputs[index].name, inputs[index].data(), inputs[index].size());
  for (size_t index = 0; index < info.output_count; ++index)
    model.bind_output(info.outputs[index].name, outputs.at(index).data(), outputs.at(index).size());
  model.run();
  std::vector<std::vector<int64_t>> shapes;
  for (size_t index = 0; index < info.output_count; ++index) {
    const HexportPort& port = model.result(info.outputs[index].name);
    shapes.emplace_back(port.shape, port.shape + port.rank);
  }
  return shapes;
}

/// The arrays come as bytes, which are empty where there is none.
nb::tuple tuple_of(const HexportPrediction& found) {
  nb::list top, detections;
  for (const auto& [index, label, probability] : std::span(found.top, found.top_count))
    top.append(nb::make_tuple(index, text_of(label), probability));
  for (const auto& [index, label, score, box] : std::span(found.detections, found.detection_count))
    detections.append(nb::make_tuple(index, text_of(label), score, nb::make_tuple(box[0], box[1], box[2], box[3])));
  const auto bytes = [](const auto* first, size_t count) {
    return nb::bytearray(first, first != nullptr ? count * sizeof *first : 0);
  };
  const size_t pixels = found.width * found.height;
  return nb::make_tuple(top, detections, found.width, bytes(found.mask, pixels), bytes(found.depth, pixels),
                        bytes(found.embedding, found.embedding_size), found.truncated != 0);
}

nb::tuple predict(hexport::Model& model, nb::handle raw, nb::handle threshold, const nb::list& texts) {
  const hexport::Image image = image_in(raw);
  const float least = threshold.is_none() ? 0 : nb::cast<float>(threshold);
  const StringList list(texts);
  hexport::PredictOptions options;
  options.threshold = threshold.is_none() ? nullptr : &least;
  options.texts = list.get();
  return tuple_of([&] {
    const nb::gil_scoped_release released;
    model.unbind();  // The arrays of an earlier run may be gone.
    return model.predict(image, options);
  }());
}

nb::tuple embed_text(hexport::Model& model, nb::handle text) {
  const std::string own = string_in(text);
  return tuple_of([&] {
    const nb::gil_scoped_release released;
    return model.embed_text(own.c_str());
  }());
}

nb::tuple timings_of(const hexport::Model& model) {
  const HexportTimings& timings = model.timings();
  return nb::make_tuple(timings.load_ms, timings.preprocess_ms, timings.run_ms);
}

/// A chat, with its latest reply. That waits for its reader until another call ends it.
class PulledChat {
 public:
  explicit PulledChat(hexport::Chat chat) : chat_(std::move(chat)) {}

  nb::tuple describe() const {
    const HexportChatInfo& info = chat_.info();
    return nb::make_tuple(text_of(info.target), static_cast<int>(info.backend), info.emulated != 0, info.context,
                          info.takes_images != 0, info.lora_rank);
  }

  /// The options are those of hexport.h, with texts as bytes. Any that is absent is the model's default.
  void start(const nb::dict& given) {
    hexport::ChatOptions options;
    static_cast<HexportChatOptions&>(options) = *chat_.info().defaults;
    const auto take = [&]<class T>(const char* name, T& field) {
      if (!given.contains(name)) return;
      if constexpr (std::is_pointer_v<T>) {
        field = c_string_in(given[name]);
      } else {
        field = nb::cast<T>(given[name]);
      }
    };
    take("system", options.system), take("chat_template", options.chat_template), take("raw", options.raw);
    take("no_thinking", options.no_thinking), take("max_tiles", options.max_tiles),
        take("drop_turns", options.drop_turns);
    take("temperature", options.temperature), take("top_k", options.top_k), take("top_p", options.top_p);
    take("min_p", options.min_p), take("seed", options.seed), take("repetition_penalty", options.repetition_penalty);
    take("presence_penalty", options.presence_penalty), take("frequency_penalty", options.frequency_penalty);
    take("schema", options.schema), take("tools", options.tools), take("tool_choice", options.tool_choice);
    take("logprobs", options.logprobs), take("top_logprobs", options.top_logprobs);
    const StringList stop(given["stop"]);
    options.stop = stop.get();
    idle().start(options);
  }

  std::optional<std::string> first_piece(nb::handle text, nb::handle messages, nb::handle images, size_t max_tokens) {
    hexport::Message message{string_in(text), {}, max_tokens, string_in(messages)};
    for (const nb::handle image : images) message.images.push_back(image_in(image));
    const nb::gil_scoped_release released;
    return stream_.emplace(chat_, message).piece();
  }

  std::optional<std::string> next_piece() {
    stream_.value().resume(true);
    return stream_->piece();
  }

  nb::tuple finish() {
    const HexportReply& reply = stream_.value().finish();
    nb::list calls, scores;
    for (const HexportToolCall& call : std::span(reply.tool_calls, reply.tool_call_count))
      calls.append(nb::make_tuple(text_of(call.name), text_of(call.arguments)));
    for (const HexportTokenScore& score : std::span(reply.scores, reply.score_count))
      scores.append(nb::make_tuple(score.token, nb::bytes(score.bytes, score.byte_count), score.logprob));
    return nb::make_tuple(text_of({reply.text, reply.text_bytes}),
                          std::vector(reply.tokens, reply.tokens + reply.token_count), static_cast<int>(reply.stop),
                          reply.prompt_tokens, reply.cached_tokens, reply.encode_ms, reply.prefill_ms, reply.decode_ms,
                          calls, scores, reply.dropped_turns);
  }

  nb::object attach_lora(nb::handle name, nb::handle folder) {
    const std::string own_name = string_in(name), path = string_in(folder);
    std::string warning;
    {
      const nb::gil_scoped_release released;
      warning = idle().attach_lora(own_name.c_str(), path);
    }
    return text_of(warning);
  }

  void use_lora(nb::handle name, float scale) {
    const char* own_name = c_string_in(name);
    const nb::gil_scoped_release released;
    idle().use_lora(own_name, scale);
  }

 private:
  hexport::Chat& idle() {
    if (stream_) stream_->resume(false);
    return chat_;
  }

  hexport::Chat chat_;
  std::optional<hexport::python::ReplyStream> stream_;
};

}  // namespace

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param): the macro declares it.
  nb::register_exception_translator(raise_in_python);
  nb::set_leak_warnings(false);  // A model that is still alive at exit is no leak.
  module.attr("version") = hexport_version();
  add_jobs(module);
  nb::class_<hexport::Model>(module, "Model")
      .def("__init__", load<hexport::Model>, nb::keep_alive<1, 2>())
      .def("describe", describe)
      .def("set_images", set_images)
      .def("run", run, WithoutGil())
      .def("predict", predict, nb::arg(), nb::arg().none(), nb::arg())
      .def("embed_text", embed_text)
      .def("timings", timings_of);
  const auto any = nb::arg();
  const auto optional = nb::arg().none();
  nb::class_<PulledChat>(module, "Chat")
      .def("__init__", load<hexport::Chat, PulledChat>, nb::keep_alive<1, 2>())
      .def("describe", &PulledChat::describe)
      .def("start", &PulledChat::start)
      .def("first_piece", &PulledChat::first_piece)
      .def("next_piece", &PulledChat::next_piece, WithoutGil())
      .def("finish", &PulledChat::finish)
      .def("attach_lora", &PulledChat::attach_lora)
      .def("use_lora", &PulledChat::use_lora, optional, any);
}
