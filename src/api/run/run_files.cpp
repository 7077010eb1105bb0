#include <cmath>
#include <numeric>

#include "api/run/run.h"
#include "runtime/sessions/batches.h"
#include "runtime/sessions/output_folder.h"
#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/vision/picture.h"

namespace hexport::api {
namespace {

constexpr size_t kTopClasses = 5;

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
      : options_(options), reporter_(reporter), sessions_(sessions) {}

  Answer run() && {
    const std::vector<Path> files =
        list_input_files(options_.inputs, {.results = options_.output, .reporter = &reporter_});
    const OutputFolder folders(options_.output, files, file(), options_.results());
    for (const Path& path : files) folders.claim(path, [&] { return count_samples(path); });
    if (options_.picture && !pictured_output(file(), 0))
      reporter_.warn("this model has no patch features for --picture to draw");
    for (size_t done = 0; done < files.size(); ++done) {
      reporter_.progress("running", done, files.size(), Reporter::Unit::kItems);
      take(sessions_.open(files[done]), folders);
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
    if (options_.picture && files.picture && pictured_output(file(), entry)) draw(pass, *files.picture, folder, result);
    if (file()->labels()->size() > 0) rank_classes(outputs[0].to(DType::kF32), result);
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

  void draw(const Pass& pass, const ResultFile& picture, const Path& folder, Json& result) {
    const auto& [input, entry, inputs, outputs] = pass;
    if (!input.photo())
      return reporter_.warn(fmt::format("{} is not a photo, so it gets no picture", input.path().string()));
    const uint32_t index = *pictured_output(file(), entry);
    const stored::Grid& grid = *file().entry(entry).program()->outputs()->Get(index)->grid();
    const Tensor tokens = outputs[index].to(DType::kF32);
    if (tokens.shape().rank() != 3 || std::min({grid.prefix(), grid.rows() - 1, grid.columns() - 1}) < 0 ||
        tokens.shape()[1] != grid.prefix() + int64_t{grid.rows()} * grid.columns()) {
      fail("{} is damaged: its patches do not fit their grid", file().name());
    }
    const Path path = picture.save(
        folder, draw_features(network_view(*input.photo(), *file().signature(entry).preprocessing),
                              tokens.values().subspan(grid.prefix() * tokens.shape()[2]), grid.rows(), grid.columns()));
    result["picture"] = written_.emplace_back(path);
    answer_.row("picture", path.string());
  }

  void rank_classes(const Tensor& scores, Json& result) {
    const Span<const float> logits = scores.values();
    if (logits.size() != file()->labels()->size()) return;
    if (has_nan(logits))
      return reporter_.warn(fmt::format("the model gives NaN for {}", result["input"].get<std::string>()));
    std::vector<uint32_t> order(logits.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](uint32_t index) { return logits[index]; });
    const auto weight = [&](uint32_t index) { return std::exp(double{logits[index]} - logits[order[0]]); };
    const double total = std::transform_reduce(order.begin(), order.end(), 0.0, std::plus(), weight);
    order.resize(std::min(order.size(), kTopClasses));
    for (const uint32_t index : order) {
      const std::string label = file()->labels()->Get(index)->str();
      result["top"].push_back({{"index", index}, {"label", label}, {"probability", weight(index) / total}});
      answer_.row(fmt::format("{:5.1f}%", 100 * weight(index) / total), label);
    }
  }

  const RunOptions& options_;
  Reporter& reporter_;
  DeviceSessions& sessions_;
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
