// The jobs that make and judge models, in Python's own process. python/hexport/_running.py gives each a thread.
#include "jobs.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "api/job_flags/job_flags.h"
#include "api/jobs/describe/describe.h"
#include "support/common/cancel.h"

namespace hexport::python {
namespace {

using namespace api;

/// `_data.Array`, whose memory is borrowed unless that asks for a copy.
Tensor tensor_in(nb::handle array) {
  const auto memory = nb::cast<Readable>(array.attr("data"));
  Type type{DType{nb::cast<uint8_t>(array.attr("dtype"))}};
  for (const nb::handle extent : array.attr("shape")) type.shape.push_back(nb::cast<int64_t>(extent));
  check(type.validate(), "an array");
  const ByteSpan bytes = std::as_bytes(std::span(memory.data(), memory.size()));
  if (!nb::cast<bool>(array.attr("lasts"))) return {type, kept_on_disk(bytes)};
  return {type, Bytes(std::make_shared<Readable>(memory), bytes)};
}

class Job final : public Log {
 public:
  /// `tell` takes whether a message is a warning, and its text. It is called on any thread.
  explicit Job(nb::callable tell) : tell_(std::move(tell)) {}

  void set(nb::handle name, nb::handle values) {
    std::vector<std::string>& words = named_.emplace_back(string_in(name), std::vector<std::string>()).second;
    for (const nb::handle value : values) words.push_back(string_in(value));
  }

  void add(nb::handle path, nb::handle pixels, const nb::dict& arrays) {
    Datum datum{string_in(path), pixels.is_none() ? Tensor() : tensor_in(pixels)};
    for (const auto& [name, array] : arrays) datum.arrays.push_back({string_in(name), tensor_in(array)});
    data_.push_back(std::move(datum));
  }

  void cancel() { stop_.request_stop(); }

  /// Returns the JSON, which has an "error" if the job failed, and whether that was the caller's mistake.
  nb::tuple run(std::string_view name) {
    api::Json json;
    bool misused = false;
    try {
      const nb::gil_scoped_release released;
      json = cancellable(stop_.get_token(), [&] { return answer(name); }).json;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      json = details_of(error);
      json["error"] = error.what();
      misused = dynamic_cast<const UsageError*>(&error) != nullptr;
    }
    return nb::make_tuple(json.dump(-1, ' ', false, api::Json::error_handler_t::replace), misused);
  }

  void note(std::string_view message) override { tell(false, message); }
  void warn(std::string_view message) override { tell(true, message); }

 private:
  template <class Options, class Field>
  Options options_with(Field Options::* field, const Field& data) {
    auto options = options_from<Options>(named_, *this);
    options.*field = data;
    return options;
  }

  Answer answer(std::string_view name) {
    if (name == "check") return describe(check_model(options_from<ModelOptions>(named_, *this), *this));
    if (name == "compile") return describe(compile(options_with(&CompileOptions::calibration, data_), *this));
    if (name == "verify") return describe(verify(options_with(&VerifyOptions::data, data_), *this));
    return describe(fit_network(options_with(&FitRequest::data, data_.at(0)), *this));
  }

  void tell(bool warns, std::string_view message) const {
    const nb::gil_scoped_acquire held;
    tell_(warns, text_of(message));
  }

  nb::callable tell_;
  NamedOptions named_;
  Data data_;
  std::stop_source stop_;
};

}  // namespace

void add_jobs(nb::module_& module) {
  nb::class_<Job>(module, "Job")
      .def(nb::init<nb::callable>())
      .def("set", &Job::set)
      .def("add", &Job::add, nb::arg(), nb::arg().none(), nb::arg())
      .def("cancel", &Job::cancel)
      .def("run", &Job::run);
}

}  // namespace hexport::python
