// hexport.h for C++17 and later: handles that free themselves, and an exception in place of a status. Each member does
// what the C function of its name does, under the same rules of ownership and threads.
#pragma once

#include <hexport/hexport.h>

#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace hexport {
inline namespace v0 {  // Keeps these apart from the library's own classes, where both are linked into one file.

class Error : public std::runtime_error {
 public:
  Error(HexportStatus status, const char* message) : std::runtime_error(message), status_(status) {}
  HexportStatus status() const { return status_; }

 private:
  HexportStatus status_;
};

/// For any call of the C interface: `check(hexport_gemm(...))`.
inline void check(HexportStatus status) {
  if (status != HEXPORT_OK) throw Error(status, hexport_last_error());
}

namespace detail {

/// One of the header's structs, with its size set and every other field at its default.
template <class Struct>
struct Sized : Struct {
  Sized() : Struct{} { this->struct_size = sizeof(Struct); }
};

template <class Container>
size_t bytes_in(const Container& values) {
  return std::size(values) * sizeof *std::data(values);
}

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

/// Calls a function whose last argument is where it puts its result.
template <class Result, class Function, class... Arguments>
Result result_of(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

}  // namespace detail

using LoadOptions = detail::Sized<HexportLoadOptions>;

/// It refers to the path or the pixels, and copies neither.
struct Image : detail::Sized<HexportImage> {
  /// A JPEG or a PNG.
  static Image file(const char* file_path) {
    Image image;
    image.path = file_path;
    return image;
  }

  /// The same in memory.
  static Image encoded(const void* contents, size_t size) {
    Image image;
    image.data = contents;
    image.bytes = size;
    return image;
  }

  static Image frame(HexportImageFormat layout, const void* pixels, size_t size, size_t columns, size_t rows) {
    Image image = encoded(pixels, size);
    image.format = layout;
    image.width = columns;
    image.height = rows;
    return image;
  }
};

using PredictOptions = detail::Sized<HexportPredictOptions>;

class Model {
 public:
  explicit Model(const std::string& path, const LoadOptions& options = {})
      : handle_(detail::result_of<HexportModel*>(hexport_model_load, path.c_str(), &options), hexport_model_free) {}

  /// The memory must outlive the model.
  Model(const void* data, size_t bytes, const LoadOptions& options = {})
      : handle_(detail::result_of<HexportModel*>(hexport_model_load_memory, data, bytes, &options),
                hexport_model_free) {}

  HexportModel* get() const { return handle_.get(); }
  const HexportModelInfo& info() const {
    return *detail::result_of<const HexportModelInfo*>(hexport_model_info, get());
  }
  const HexportTimings& timings() const {
    return *detail::result_of<const HexportTimings*>(hexport_model_timings, get());
  }

  void bind_input(const char* name, const void* data, size_t bytes) {
    check(hexport_model_bind_input(get(), name, data, bytes));
  }
  void bind_output(const char* name, void* data, size_t bytes) {
    check(hexport_model_bind_output(get(), name, data, bytes));
  }

  /// For a vector, an array or a span, whose elements must stay where they are.
  template <class Container>
  void bind_input(const char* name, Container& values) {
    bind_input(name, std::data(values), detail::bytes_in(values));
  }
  template <class Container>
  void bind_output(const char* name, Container& values) {
    bind_output(name, std::data(values), detail::bytes_in(values));
  }

  void unbind() { check(hexport_model_unbind(get())); }
  void set_image(const Image& image) { check(hexport_model_set_image(get(), &image)); }
  void set_images(const std::vector<Image>& images) {
    std::vector<const HexportImage*> pointers;
    pointers.reserve(images.size());
    for (const Image& image : images) pointers.push_back(&image);
    check(hexport_model_set_images(get(), pointers.data(), pointers.size()));
  }
  void run() { check(hexport_model_run(get())); }
  const HexportPort& result(const char* name) const {
    const HexportPort* port = nullptr;
    check(hexport_model_result(get(), name, &port));
    return *port;
  }

  const HexportPrediction& predict(const Image& image, const PredictOptions& options = {}) {
    return *detail::result_of<const HexportPrediction*>(hexport_model_predict, get(), &image, &options);
  }
  const HexportPrediction& embed_text(const char* text) {
    return *detail::result_of<const HexportPrediction*>(hexport_model_embed_text, get(), text);
  }

 private:
  detail::Owned<HexportModel> handle_;
};

using ChatOptions = detail::Sized<HexportChatOptions>;

struct Message {
  std::string text;
  std::vector<Image> images = {};
  size_t max_tokens = 0;
  std::string messages = {};  ///< JSON, in place of the text and the images.
};

class Chat {
 public:
  /// Returns whether to go on. What it throws ends the reply there too, and comes out of `generate`.
  using OnText = std::function<bool(std::string_view text)>;

  explicit Chat(const std::string& path, const LoadOptions& options = {})
      : handle_(detail::result_of<HexportChat*>(hexport_chat_load, path.c_str(), &options), hexport_chat_free) {}

  /// The memory must outlive the chat.
  Chat(const void* data, size_t bytes, const LoadOptions& options = {})
      : handle_(detail::result_of<HexportChat*>(hexport_chat_load_memory, data, bytes, &options), hexport_chat_free) {}

  HexportChat* get() const { return handle_.get(); }
  const HexportChatInfo& info() const { return *detail::result_of<const HexportChatInfo*>(hexport_chat_info, get()); }

  /// Without options it goes on with the model's defaults.
  void start() { check(hexport_chat_start(get(), nullptr)); }
  void start(const ChatOptions& options) { check(hexport_chat_start(get(), &options)); }

  const HexportReply& generate(const Message& message, const OnText& on_text = {}) {
    if (message.text.find('\0') != std::string::npos)
      throw Error(HEXPORT_INVALID_ARGUMENT, "the message holds a null character, at which it would be cut");
    std::vector<const HexportImage*> images;
    for (const Image& image : message.images) images.push_back(&image);
    images.push_back(nullptr);
    Listener listener{on_text, nullptr};
    detail::Sized<HexportMessage> plain;
    if (!message.messages.empty()) plain.messages = message.messages.c_str();
    if (message.messages.empty() || !message.text.empty()) plain.text = message.text.c_str();
    plain.images = images.data();
    plain.max_tokens = message.max_tokens;
    plain.on_text = on_text ? Listener::hear : nullptr;
    plain.user_data = &listener;
    const auto* reply = detail::result_of<const HexportReply*>(hexport_chat_generate, get(), &plain);
    if (listener.thrown) std::rethrow_exception(listener.thrown);
    return *reply;
  }

  /// Returns the warning, or an empty string.
  std::string attach_lora(const char* name, const std::string& folder) {
    const char* warning = detail::result_of<const char*>(hexport_chat_attach_lora, get(), name, folder.c_str());
    return warning != nullptr ? warning : "";
  }
  void use_lora(const char* name, float scale = 1) { check(hexport_chat_use_lora(get(), name, scale)); }

 private:
  struct Listener {
    const OnText& on_text;
    std::exception_ptr thrown;

    static int hear(const char* text, size_t bytes, void* user_data) {
      Listener& listener = *static_cast<Listener*>(user_data);
      try {
        return listener.on_text({text, bytes}) ? 0 : 1;
      } catch (...) {
        listener.thrown = std::current_exception();
        return 1;
      }
    }
  };

  detail::Owned<HexportChat> handle_;
};

using FitOptions = detail::Sized<HexportFitOptions>;

inline HexportEpoch fit(const HexportArray& x, const HexportArray& y, const std::string& path,
                        const FitOptions& options = {}) {
  return detail::result_of<HexportEpoch>(hexport_fit, &x, &y, &options, path.c_str());
}

class Dense {
 public:
  Dense(const float* weights, const float* bias, size_t inputs, size_t outputs,
        HexportActivation activation = HEXPORT_IDENTITY)
      : handle_(detail::result_of<HexportDense*>(hexport_dense_create, weights, bias, inputs, outputs, activation),
                hexport_dense_free),
        inputs_(inputs),
        outputs_(outputs) {}

  HexportDense* get() const { return handle_.get(); }

  /// From one row or several, end to end, to as many.
  std::vector<float> run(const std::vector<float>& x) const {
    std::vector<float> y(x.size() / inputs_ * outputs_);
    check(hexport_dense_run(get(), x.data(), x.size(), y.data(), y.size()));
    return y;
  }

 private:
  detail::Owned<HexportDense> handle_;
  size_t inputs_, outputs_;
};

}  // namespace v0
}  // namespace hexport
