#include <cmath>
#include <numeric>

#include "api/answers/describe_prediction.h"
#include "api/run/run.h"
#include "api/run/run_inputs.h"
#include "runtime/sessions/batches.h"
#include "runtime/sessions/output_folder.h"
#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

/// One run of the model.
struct Pass {
  const InputFile& input;
  uint32_t entry;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

/// All outputs are written, so a list's wishes need only be among them.
void require_outputs(const InputFile& input, const std::vector<Port>& outputs) {
  const std::vector<std::string> names = collect(outputs, &Port::name);
  for (const std::string& wanted : input.raw()->list().outputs) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return is_same_tensor(wanted, name); })) continue;
    fail("{} asks for the tensor '{}', but the model gives only {}\n  compile it again with that as an output",
         input.path().string(), wanted, join(names));
  }
}

class Runner {
 public:
  Runner(DeviceSessions& sessions, const RunOptions& options, Reporter& reporter)
      : options_(options), reporter_(reporter), sessions_(sessions), predictor_(sessions.predictor()) {}

  Answer run() && {
    PredictOptions asked = options_.predict;
    const std::vector<RunInput> files = list_run_inputs(file(), options_.inputs, options_.output, asked, reporter_);
    const OutputFolder folders(options_.output, collect(files, &RunInput::name), file(), options_.results());
    for (const RunInput& input : files)
      folders.claim(input.name(), [&] { return input.texts.empty() ? count_samples(input.path) : input.texts.size(); });
    if (options_.picture && !has_picture(file()))
      reporter_.warn("this model has no patch features for --picture to draw");
    predictor_.ask(asked);
    sessions_.timing() = {.load_ms = sessions_.timing().load_ms};  // The texts to match with are no inputs.

    for (size_t done = 0; const RunInput& input : files) {
      reporter_.progress("running", done++, files.size(), Reporter::Unit::kItems);
      input.texts.empty() ? take(sessions_.open(input.path), folders) : run_texts(input, folders);
    }
    run_photos(folders);
    reporter_.progress("running", files.size(), files.size(), Reporter::Unit::kItems);
    if (options_.runs > 0) sessions_.repeat(entry_, options_.runs, reporter_);
    const std::string where = sessions_.backend().describe(answer_.json);
    answer_.text += fmt::format("ran {} on {}\n", counted(results_.size(), "input"), where);
    sessions_.describe_usage(entry_, answer_, reporter_);
    if (sessions_.timing().first_run_ms) describe_timing(sessions_.timing(), answer_);
    answer_.json.update({{"results", results_}, {"files", written_}});
    return std::move(answer_);
  }

 private:
  const BundleFile& file() const { return sessions_.file(); }

  size_t count_samples(const Path& path) const {
    const InputFile input = sessions_.open(path);
    return count_results(input, file().signature(sessions_.entry_for(input)));
  }

  /// Photos wait until they fill a batch, or until an input comes that cannot join them.
  void take(InputFile input, const OutputFolder& folders) {
    const uint32_t entry = sessions_.entry_for(input);
    if (entry != entry_ || !input.photo()) run_photos(folders);
    entry_ = entry;
    if (!input.photo()) return run_arrays(input, entry, folders);
    waiting_.push_back(std::move(input));
    if (waiting_.size() == file().signature(entry).batch()) run_photos(folders);
  }

  void run_photos(const OutputFolder& folders) {
    if (waiting_.empty()) return;
    const std::vector<InputFile> photos = std::exchange(waiting_, {});
    const Signature signature = file().signature(entry_);
    const std::vector<Tensor> inputs =
        timed(sessions_.timing().preprocess_ms.emplace_back(), [&] { return load_photos(photos, signature); });
    const std::vector<Tensor> outputs = sessions_.run(entry_, inputs);
    for (size_t part = 0; part < photos.size(); ++part) {
      const Path& path = photos[part].path();
      folders.remove_stale(path, 1);
      record({photos[part], entry_, part_of_batch(inputs, part, signature.batch()),
              part_of_batch(outputs, part, signature.batch())},
             folders.files_of(path), folders.make(path, 0, 1));
    }
  }

  void run_arrays(const InputFile& input, uint32_t entry, const OutputFolder& folders) {
    const Signature signature = file().signature(entry);
    const size_t samples = input.samples(signature);
    if (input.raw()) require_outputs(input, file().outputs(entry));
    for (size_t sample = 0; sample < samples; ++sample) {
      Pass pass{input, entry};
      pass.inputs =
          timed(sessions_.timing().preprocess_ms.emplace_back(), [&] { return input.load(signature, sample); });
      pass.outputs = input.cut_to_length(sessions_.run(entry, pass.inputs), signature);
      if (sample == 0) folders.remove_stale(input.path(), count_results(input, signature));
      if (is_input_list(input.path())) {
        record_lines(pass, sample, folders);
      } else {
        record(pass, folders.files_of(input.path()), folders.make(input.path(), sample, samples));
      }
    }
  }

  void run_texts(const RunInput& input, const OutputFolder& folders) {
    run_photos(folders);
    size_t truncated = 0;
    for (size_t index = 0; const std::string& text : input.texts) {
      auto [entry, inputs, outputs, is_cut, milliseconds, tokens] = predictor_.encode(text);
      sessions_.timing().preprocess_ms.push_back(milliseconds);
      if (index == 0) folders.remove_stale(input.name(), input.texts.size());
      const InputFile source(input.path.empty() ? "--text" : input.path, std::vector<NamedTensor>());
      record({source, entry_ = entry, std::move(inputs), std::move(outputs)}, folders.files_of(input.name()),
             folders.make(input.name(), index++, input.texts.size()));
      results_.back().update({{"text", text}, {"truncated", is_cut}});
      truncated += is_cut;
    }
    if (truncated > 0)
      reporter_.warn(fmt::format("{} had to be cut to {} tokens", counted(truncated, "text"),
                                 predictor_.text_reader().most_tokens()));
  }

  /// Each line of a list has a folder of its own, even if several made one batch.
  void record_lines(const Pass& pass, size_t run, const OutputFolder& folders) {
    const RawInputs& raw = *pass.input.raw();
    const size_t lines = raw.lines_per_run(file().signature(pass.entry));
    const size_t total = raw.list().samples.size();
    for (size_t part = 0; part < lines && run * lines + part < total; ++part) {
      record(
          {pass.input, pass.entry, part_of_batch(pass.inputs, part, lines), part_of_batch(pass.outputs, part, lines)},
          folders.files_of(pass.input.path()), folders.make(pass.input.path(), run * lines + part, total));
    }
  }

  void record(const Pass& pass, const ResultFiles& files, const Path& folder) {
    const auto& [input, entry, inputs, outputs] = pass;
    Json& result = results_.emplace_back(Json{{"input", input.path()}, {"entry", file().entry(entry).name()->str()}});
    answer_.text += input.path().string() + "\n";
    result["outputs"] = save(file().outputs(entry), outputs, files.outputs, folder, "output");
    if (options_.save_inputs)
      result["inputs"] = save(file().signature(entry).inputs, inputs, files.inputs, folder, "input");
    const Prediction found = predict(pass);
    if (const Tensor& map = found.map(); files.map && map.present())
      result[map_key(file().task())] = written_.emplace_back(files.map->save(folder, map));
    if (options_.picture && files.picture && input.photo()) {
      const Image picture = predictor_.draw(entry, outputs, *input.photo(), found);
      result["picture"] = written_.emplace_back(files.picture->save(folder, picture));
    } else if (options_.picture && files.picture) {
      reporter_.warn(fmt::format("{} is not a photo, so it gets no picture", input.path().string()));
    }
    if (is_of_one_sample(pass)) describe_prediction(file().task(), found, predictor_.labels(), result);
    describe_result(result, answer_);
  }

  static bool is_of_one_sample(const Pass& pass) {
    return pass.inputs[0].shape().rank() != 4 || pass.inputs[0].shape()[0] == 1;
  }

  /// An array that holds a whole batch has one result, and no prediction.
  Prediction predict(const Pass& pass) const {
    const std::string name = pass.input.path().string();
    if (!is_of_one_sample(pass)) return {};
    if (file().task() == Task::kClassify) {
      const Tensor scores = pass.outputs[0].to(DType::kF32);
      if (scores.values().size() != file()->labels()->size()) return {};
      if (has_nan(scores.values()))
        return reporter_.warn(fmt::format("the model gives NaN for {}", name)), Prediction();
    }
    try {
      const std::optional<Image>& photo = pass.input.photo();
      return predictor_.predict(pass.entry, pass.outputs, photo ? std::optional(photo->size()) : std::nullopt);
    } catch (const Failure& failure) {
      fail("{}: {}", name, failure.what());
    }
  }

  Json save(const std::vector<Port>& ports, const std::vector<Tensor>& tensors, const std::vector<ResultFile>& files,
            const Path& folder, const char* role) {
    Json paths;
    for (size_t index = 0; index < ports.size(); ++index) {
      const Path path = files.at(index).save(folder, tensors[index]);
      paths[ports[index].name] = written_.emplace_back(path);
      answer_.row(role, fmt::format("{} {}", path.string(), to_string(tensors[index].type())));
    }
    return paths;
  }

  const RunOptions& options_;
  Reporter& reporter_;
  DeviceSessions& sessions_;
  Predictor predictor_;
  uint32_t entry_ = 0;  // That of the latest input.
  std::vector<InputFile> waiting_;
  std::vector<Path> written_;
  Json results_ = Json::array();
  Answer answer_;
};

}  // namespace

Answer run_files(DeviceSessions& sessions, const RunOptions& options, Reporter& reporter) {
  if (is_language_model(sessions.file()))
    fail("{} is a language model\n  `hexport generate` runs it", sessions.file().name());
  return Runner(sessions, options, reporter).run();
}

}  // namespace hexport::api
