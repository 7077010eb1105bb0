#include "models/import/settle_task.h"

#include <set>

#include "compiler/ir/build.h"
#include "core/ops/cast.h"
#include "core/ops/normalize.h"
#include "core/ops/reduce.h"
#include "models/import/head.h"
#include "runtime/sessions/batches.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/classes/label_names.h"

namespace hexport {
namespace {

/// Whether scores come only from softmaxes and sigmoids, which may since have been moved, clipped or mixed.
bool are_probabilities(Value scores) {
  bool found = false;
  std::set<NodeId> seen;
  for (std::vector<Value> pending{scores}; !pending.empty();) {
    const Value x = pending.back();
    pending.pop_back();
    if (!x || x.is_constant() || !is_float(x.type().dtype) || !seen.insert(x.id()).second) continue;
    if (x.is<Softmax>() || is(x, Unary::Function::kSigmoid)) {
      found = true;
    } else if (x.op().has(kMovesValues) || x.op().has(kStaysInRange) || x.is<Clip>() || x.is<Reduce>() ||
               x.is<Cast>() || (x.is<Binary>() && !is(x, Binary::Function::kSubtract))) {
      std::ranges::copy(x.inputs(), std::back_inserter(pending));
    } else {
      return false;
    }
  }
  return found;
}

/// What a model's outputs tell of how to read them.
class Outputs {
 public:
  explicit Outputs(Component& network) : network_(network), labels_(std::ssize(network.labels)) {
    for (const auto& [name, id] : network.graph().outputs()) {
      values_.push_back(network.graph().value(id));
      types_.push_back(part_of_batch(values_.back().type(), network.batch()));
    }
  }

  Decoding decoding_for(Task task) const {
    const std::optional<Decoding> found = task == Task::kDetect    ? boxes()
                                          : task == Task::kSegment ? mask()
                                          : task == Task::kDepth   ? depth()
                                                                   : classes();
    if (found) return *found;
    std::vector<std::string> given;
    for (size_t index = 0; const GraphOutput& output : network_.graph().outputs())
      given.push_back(output.name + " " + to_string(types_[index++]));
    throw UsageError(fmt::format("{} gives {}, in which hexport finds no result of the task {}{}\n  {}", network_.name,
                                 join(given), name_of(task), labels_ > 0 ? " with " + counted(labels_, "label") : "",
                                 wanted_by(task)));
  }

 private:
  static const char* wanted_by(Task task) {
    if (task == Task::kClassify) return "give --labels, with a name for each score of the first output";
    if (task == Task::kDepth) return "it takes one map, [1, height, width]; choose among several with --outputs";
    if (task == Task::kSegment)
      return "it takes scores [1, classes, height, width], with a label for each, or a map of integers";
    return "it knows YOLO's [1, 4 + classes, n] and [1, n, 6]; boxes, scores and labels; and DETR's logits and boxes, "
           "whose --labels "
           "must be one fewer than the logits if the last stands for no object";
  }

  bool is_called(int32_t output, std::string_view word) const {
    return lower_case(network_.graph().outputs()[output].name).find(word) != std::string::npos;
  }

  /// The only map, or else the only one that is called a depth.
  std::optional<Decoding> depth() const {
    std::vector<Decoding> maps;
    for (int32_t output = 0; output < std::ssize(types_); ++output) {
      if (const Decoding map{.task = Task::kDepth, .outputs = {output}}; map.fits(types_)) maps.push_back(map);
    }
    if (maps.size() > 1) std::erase_if(maps, [&](const Decoding& map) { return !is_called(map.outputs[0], "depth"); });
    return maps.size() == 1 ? std::optional(maps[0]) : std::nullopt;
  }

  /// -1 if there is none.
  int32_t find(const auto& is_wanted) const {
    const auto found = std::ranges::find_if(types_, is_wanted);
    return found == types_.end() ? -1 : static_cast<int32_t>(found - types_.begin());
  }

  Layout layout_of_scores(int32_t output) const {
    Value source = values_[output];
    while (source.op().has(kMovesValues) || source.op().has(kStaysInRange)) source = source.input(0);
    if (!is_float((source.is<Cast>() ? source.input(0) : source).type().dtype)) return Layout::kIndices;
    return are_probabilities(values_[output]) ? Layout::kProbabilities : Layout::kPlain;
  }

  std::optional<Decoding> classes() const {
    const bool fits = labels_ > 0 && types_[0].count() == labels_;
    return fits ? std::optional(Decoding{Task::kClassify, layout_of_scores(0)}) : std::nullopt;
  }

  std::optional<Decoding> mask() const {
    for (int32_t output = 0; output < std::ssize(types_); ++output) {
      Decoding decoding{Task::kSegment, layout_of_scores(output), {output}};
      const Shape shape = as_planes(types_[output].shape);
      const bool is_last = shape.rank() == 4 && decoding.layout != Layout::kIndices && has_classes_last(shape);
      if (is_last) decoding.layout = Layout::kChannelsLast;
      const int64_t classes = shape.rank() < 4 ? 2 : std::max<int64_t>(shape[is_last ? 3 : 1], 2);
      if (decoding.fits(types_) && (labels_ == 0 || decoding.layout == Layout::kIndices || labels_ == classes))
        return decoding;
    }
    return std::nullopt;
  }

  /// A map has its input's proportions. Where that does not tell, the labels do, or else the input's own layout.
  bool has_classes_last(const Shape& shape) const {
    const Shape& input = network_.graph()[network_.graph().inputs()[0]].type.shape;
    if (input.rank() != 4 || shape[1] == 1) return false;
    const bool takes_last = input[1] != Image::kChannels;
    const int64_t height = input[takes_last ? 1 : 2], width = input[takes_last ? 2 : 3];
    const auto is_map = [&](int axis) {
      return std::abs(shape[axis] * width - shape[axis + 1] * height) < std::max(height, width);
    };
    if (is_map(1) != is_map(2)) return is_map(1);
    return (shape[1] == labels_) != (shape[3] == labels_) ? shape[3] == labels_ : takes_last;
  }

  std::optional<Decoding> boxes() const {
    const int32_t corners = find([](const Type& type) { return type.rank() >= 2 && type.shape[-1] == 4; });
    return corners >= 0 ? boxes_beside_scores(corners) : one_table();
  }

  std::optional<Decoding> boxes_beside_scores(int32_t corners) const {
    const Shape& shape = types_[corners].shape;
    const auto is_list = [&](bool of_floats) {
      return [&, of_floats](const Type& type) {
        return type.count() == shape.rows() && is_float(type.dtype) == of_floats;
      };
    };
    Decoding lists{Task::kDetect, Layout::kLists, {corners, find(is_list(true)), find(is_list(false))}};
    const int32_t count = find([](const Type& type) { return type.count() == 1 && !is_float(type.dtype); });
    if (count >= 0 && shape.rows() > 1) lists.outputs.push_back(count);
    if (lists.fits(types_)) return lists;

    const int first = is_called(0, "box") ? 1 : 0;  // With four logits, the shapes do not tell.
    for (const auto& [logits, second] : {std::pair{first, 1 - first}, std::pair{1 - first, first}}) {
      const int64_t blanks = types_.size() > 1 && types_[logits].rank() == 3 ? types_[logits].shape[2] - labels_ : -1;
      Decoding queries{Task::kDetect, blanks == 1 ? Layout::kQueriesWithBlank : Layout::kQueries, {logits, second}};
      if (labels_ > 0 && (blanks == 0 || blanks == 1) && queries.fits(types_) &&
          layout_of_scores(logits) == Layout::kPlain)
        return queries;
    }
    return std::nullopt;
  }

  /// Beside its classes, a model of Ultralytics' may have the numbers of a mask or of a pose.
  std::optional<Decoding> one_table() const {
    constexpr int64_t kMostRows = 1000;  // Any more are boxes that still overlap.
    const Shape& shape = types_[0].shape;
    const bool may_have_more = network_.decoding.task == Task::kDetect;
    if (shape.rank() != 3) return std::nullopt;
    const bool has_rows =
        may_have_more ? network_.decoding.layout == Layout::kRows : shape[2] == 6 && shape[1] <= kMostRows;
    const auto classes = static_cast<int32_t>(labels_ > 0 ? labels_ : shape[1] - 4);
    const Decoding table{Task::kDetect, has_rows ? Layout::kRows : Layout::kAnchors, {0}, classes};
    const bool is_plain = has_rows || may_have_more || (shape[2] > shape[1] && classes == shape[1] - 4);
    return is_plain && table.fits(types_) ? std::optional(table) : std::nullopt;
  }

  Component& network_;
  int64_t labels_;
  std::vector<Value> values_;
  std::vector<Type> types_;  // Of one sample.
};

/// An output of that name, or a new one: the pooled features, a class token, or the mean of the patches.
int32_t embedding_output(Component& network) {
  Graph& graph = network.graph();
  const auto named = std::ranges::find(graph.outputs(), "embedding", &GraphOutput::name);
  if (named != graph.outputs().end()) return static_cast<int32_t>(named - graph.outputs().begin());
  const auto is_row = [&](const GraphOutput& output) {
    const Shape& shape = graph[output.node].type.shape;
    return shape.rank() >= 2 && shape.count_after(1) == 1;
  };
  const auto row = std::ranges::find_if(graph.outputs(), is_row);
  const std::string usual = default_feature(network),
                    name = usual == "pooler_output" || row == graph.outputs().end() ? usual : row->name;
  if (row == graph.outputs().end() && !network.grids.contains(name)) {
    throw UsageError(fmt::format(
        "{} gives no one row of features to take for its embedding\n  export it with its pooling", network.name));
  }
  graph.add_output("embedding", feature_row(network, name));
  return static_cast<int32_t>(graph.outputs().size() - 1);
}

/// A map needs the whole photo. Boxes do too, unless the user has asked for a crop.
void show_whole_photo(Component& network, const ImportOptions& options) {
  if (!network.preprocessing) {
    throw UsageError(
        fmt::format("--task {} needs to know how photos become the input\n  give --mean and --std, or --resize",
                    name_of(network.decoding.task)));
  }
  Preprocessing& steps = *network.preprocessing;
  if (options.resize.starts_with("crop") && network.decoding.is_dense())
    throw UsageError("with --resize crop, the edges of a photo would have no result\n  use stretch or letterbox");
  if (!steps.letterbox && !options.resize.starts_with("crop")) steps = stretched_to(steps, steps.width, steps.height);
}

void name_classes(Component& network, const ImportOptions& options) {
  if (options.labels.empty()) return;
  const std::vector<std::string> names = read_label_names(options.labels);
  if (!network.labels.empty() && names.size() != network.labels.size())
    fail("{} has {}, but {} has {}", options.labels, counted(names.size(), "label"), network.name,
         network.labels.size());
  network.labels = names;
}

}  // namespace

void settle_task(Component& network, const ImportOptions& options) {
  if (!network.obstacles.empty() || network.graph().outputs().empty()) return;
  name_classes(network, options);
  Decoding& decoding = network.decoding;
  const bool has_own = decoding.task != Task::kTensors;
  const Task task = options.task.value_or(has_own || network.labels.empty() ? decoding.task : Task::kClassify);
  if (!options.labels.empty() && (task == Task::kTensors || task == Task::kDepth || task == Task::kEmbed))
    throw UsageError(fmt::format("--labels names classes, and the task {} has none", name_of(task)));
  try {
    if (task == Task::kEmbed) {
      if (decoding.task != task) decoding = {task};
      decoding.outputs = {embedding_output(network)};
    } else {
      decoding = task == Task::kTensors ? Decoding() : Outputs(network).decoding_for(task);
    }
    if (decoding.is_spatial()) show_whole_photo(network, options);
  } catch (const UsageError&) {
    if (options.task || !options.labels.empty()) throw;
    decoding = {};
  }
  if (decoding.task == Task::kTensors || decoding.task == Task::kEmbed) network.labels.clear();
}

}  // namespace hexport
