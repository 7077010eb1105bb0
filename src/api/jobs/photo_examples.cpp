#include "api/jobs/photo_examples.h"

#include <random>

#include "compiler/ir/outputs.h"
#include "compiler/ir/tensors.h"
#include "compiler/pipeline/survey.h"
#include "compiler/simulator/host_machine.h"
#include "compiler/targets/cpu/lower.h"
#include "core/ops/indexing.h"
#include "models/import/head.h"
#include "models/intake/read_model.h"
#include "support/common/collect.h"
#include "support/common/text.h"
#include "support/onnx/metadata.h"
#include "tasks/classes/true_masks.h"
#include "tasks/vision/image_formats.h"

namespace hexport::api {
namespace {

/// In order of name. Archives that macOS made have a folder of metadata beside the real ones.
std::vector<Path> class_folders(const Path& parent, Reporter& reporter) {
  std::vector<Path> folders;
  size_t loose_photos = 0;
  std::error_code error, ignored;
  for (std::filesystem::directory_iterator entry(parent, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name == "__MACOSX") continue;
    if (entry->is_directory(ignored)) folders.push_back(entry->path());
    loose_photos += entry->is_regular_file(ignored) && is_any_photo(entry->path());
  }
  constexpr const char* kLayout = "with --backbone, the data is a folder with a folder of photos for each class";
  if (error) fail("cannot read the folder {}: {}\n  {}", parent.string(), error.message(), kLayout);
  if (folders.size() < 2) fail("{} holds {}\n  {}", parent.string(), counted(folders.size(), "folder"), kLayout);
  if (loose_photos > 0)
    reporter.warn(
        fmt::format("leaving out {} of {} in no class's folder", counted(loose_photos, "photo"), parent.string()));
  std::ranges::sort(folders);
  return folders;
}

/// The class that most of each patch has, row by row; kIgnored where that is nobody's.
std::vector<uint16_t> classes_of_patches(const Tensor& mask, const Framing& framing, int64_t rows, int64_t columns) {
  const auto cell = [](const Framing::Axis& axis, int64_t pixel, int64_t cells) {
    return std::min(static_cast<int64_t>(axis.to_share(static_cast<double>(pixel) + 0.5) * static_cast<double>(cells)),
                    cells - 1);
  };
  std::vector<std::map<uint16_t, int64_t>> votes(rows * columns);
  const uint16_t* next = mask.values<uint16_t>().data();
  for_each_index(mask.shape(), [&](const Dims& at) {
    ++votes[cell(framing.y, at[0], rows) * columns + cell(framing.x, at[1], columns)][*next++];
  });
  return collect(votes, [](const auto& counts) {
    return counts.empty() ? TrueMasks::kIgnored
                          : std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first;
  });
}

/// A frozen model, in float, that gives a row of features for each photo, or for each of its patches.
class Backbone {
 public:
  Backbone(const FitRequest& request, Reporter& reporter)
      : source_(read_network(options_for(request), reporter)),
        model_(source_.components.front()),
        machine_(request.options.threads) {
    if (!model_.obstacles.empty()) throw Obstructed(request.backbone, model_.obstacles);
    const bool by_patch = !request.masks.empty();
    if (by_patch && (!model_.preprocessing || request.import.resize.starts_with("crop")))
      throw UsageError(
          "masks need a backbone that sees whole photos\n  for an ONNX file, give --mean and --std, and no crop");
    if (std::optional<Preprocessing>& steps = model_.preprocessing; by_patch && !steps->letterbox)
      steps = stretched_to(*steps, steps->width, steps->height);
    feature_ = !request.feature.empty() ? request.feature
               : by_patch               ? model_.graph().outputs()[0].name
                                        : default_feature(model_);
    std::vector<std::string> outputs;
    std::ranges::transform(model_.graph().outputs(), std::back_inserter(outputs), &GraphOutput::name);
    find_outputs(outputs, {feature_});
    const NodeId row = (by_patch ? feature_map : feature_row)(model_, feature_).id();
    program_ = cpu::lower(with_outputs(model_.graph(), {{feature_, row}}), cpu::Precision::kF32);
    machine_.call = std::bind_front(&Model::call, &source_);
  }

  const Component& model() const { return model_; }
  const std::string& feature() const { return feature_; }

  LabelledArrays features_of(const std::vector<Data>& classes, Reporter& reporter) const {
    std::vector<Dataset> sets;
    size_t total = 0;
    for (const Data& files : classes) total += sets.emplace_back(dataset_of(files, signature_of(model_))).size;
    const int64_t width = program_[program_.outputs()[0].node].type.count();
    Tensor x({DType::kF32, {static_cast<int64_t>(total), width}});
    std::vector<int64_t> y;
    for (size_t label = 0; label < sets.size(); ++label) {
      for (size_t index = 0; index < sets[label].size; ++index) {
        reporter.progress(kJob, y.size(), total, Reporter::Unit::kItems);
        const Tensor row = interpret(program_, sets[label].load(index), machine_)[0].to(DType::kF32);
        std::ranges::copy(row.values(), &x.writable()[y.size() * width]);
        y.push_back(static_cast<int64_t>(label));
      }
    }
    reporter.progress(kJob, total, total, Reporter::Unit::kItems);
    return {x, Tensor::of({std::ssize(y)}, y)};
  }

  /// Of many photos, only some patches of each are kept.
  LabelledArrays patches_of(const Data& photos, const TrueMasks& masks, Reporter& reporter) const {
    constexpr int64_t kMostValues = int64_t{1} << 28;  // A gigabyte.
    const Shape map = program_[program_.outputs()[0].node].type.shape;
    const int64_t each = std::clamp<int64_t>(kMostValues / map[3] / std::ssize(photos), 1, map.rows());
    Tensor x({DType::kF32, {each * std::ssize(photos), map[3]}});
    std::vector<int64_t> y;
    std::minstd_rand random;
    for (size_t index = 0; index < photos.size(); ++index) {
      reporter.progress(kJob, index, photos.size(), Reporter::Unit::kItems);
      const InputFile input(photos[index].photo(), photos[index].path);
      const ImageSize size = input.photo()->size();
      const Tensor features = interpret(program_, input.load(signature_of(model_), 0), machine_)[0];
      const std::vector<uint16_t> classes =
          classes_of_patches(masks.of(index, size), framing_of(size, *model_.preprocessing), map[1], map[2]);
      for (int64_t patch = 0, wanted = each; patch < map.rows(); ++patch) {
        if (static_cast<int64_t>(random()) % (map.rows() - patch) >= wanted) continue;
        --wanted;
        if (classes[patch] == TrueMasks::kIgnored) continue;
        std::ranges::copy(features.values().subspan(patch * map[3], map[3]), &x.writable()[y.size() * map[3]]);
        y.push_back(classes[patch]);
      }
    }
    reporter.progress(kJob, photos.size(), photos.size(), Reporter::Unit::kItems);
    return {rows_of(x, 0, std::ssize(y)), Tensor::of({std::ssize(y)}, y)};
  }

 private:
  static constexpr const char* kJob = "computing features";

  static ModelOptions options_for(const FitRequest& request) {
    ModelOptions options{.model = request.backbone, .import = request.import};
    if (request.import.size) options.sizes = {*request.import.size};
    if (!is_file(request.backbone)) add_layer_of(request.feature, options.import);
    return options;
  }

  Model source_;
  Component& model_;
  HostMachine machine_;
  std::string feature_;
  Graph program_;
};

}  // namespace

LabelledArrays examples_in_photos(const FitRequest& request, FitOptions& options, Reporter& reporter) {
  if (options.loss == Loss::kSquaredError)
    throw UsageError("folders of photos and masks are classes, and the squared-error loss is for quantities");
  std::vector<Data> classes;
  std::optional<TrueMasks> masks;
  if (request.masks.empty()) {
    if (!options.labels.empty()) throw UsageError("the folders name the classes, so there is no need of --labels");
    for (const Path& folder : class_folders(request.data.path, reporter)) {
      options.labels.push_back(folder.filename());
      classes.push_back(list_data({{folder}}, {.reporter = &reporter}));
    }
  } else {
    masks.emplace(request.masks, paths_of(classes.emplace_back(list_data({request.data}, {.reporter = &reporter}))));
    options.metadata[metadata::kMasks] = "1";
    options.least_steps = 20'000;  // Most classes are rare among patches, so their biases have far to go.
  }
  const Backbone backbone(request, reporter);
  options.metadata[metadata::kBackbone] = backbone.model().name;
  options.metadata[metadata::kFeature] = backbone.feature();
  return masks ? backbone.patches_of(classes[0], *masks, reporter) : backbone.features_of(classes, reporter);
}

}  // namespace hexport::api
