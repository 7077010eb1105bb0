#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/base/view.h"

namespace hexport {

/// What happens before and after a model's networks, and so what it is judged by.
enum class Task : uint8_t { kTensors, kClassify, kGenerate, kDetect, kSegment, kDepth, kEmbed };

/// Stored in bundles.
inline constexpr const char* kTaskNames[] = {"tensors", "classify", "generate", "detect", "segment", "depth", "embed"};
inline const char* name_of(Task task) { return kTaskNames[static_cast<int>(task)]; }
std::optional<Task> task_named(std::string_view name);

/// How outputs hold a task's result. Each shape below follows a batch axis. The numbers are stored in bundles.
enum class Layout : uint8_t {
  kPlain,          ///< Logits [classes] or [classes, height, width]; a depth [height, width]; an embedding.
  kProbabilities,  ///< The same after a softmax or a sigmoid.
  kChannelsLast,   ///< A mask's scores [height, width, classes].
  kIndices,        ///< A mask's classes [height, width].

  // Queries have logits [n, classes], and boxes [n, 4] as a centre and a size in shares of the input.
  kQueries,           ///< Each logit is a detection of its own.
  kQueriesWithBlank,  ///< A query takes its likeliest class, and one more logit stands for no object.

  // The other boxes are in the input's pixels.
  kAnchors,  ///< [4 + classes + anything, n]: a centre, a size and probabilities, of boxes that still overlap.
  kRows,     ///< [n, 6 + anything]: two corners, a score and a class.
  kLists,    ///< Corners [n, 4], scores [n], classes [n] and perhaps their count, with or without the batch axis.

  // An embedding of unit length, whose products with those of texts become probabilities.
  kSoftmaxMatch,
  kSigmoidMatch,
  kCount
};

/// What turns a model's outputs into its answer.
struct Decoding {
  Task task = Task::kTensors;
  Layout layout = Layout::kPlain;
  std::vector<int32_t> outputs{0};  ///< Those that it reads, in the layout's order.
  int32_t classes = 0;              ///< For kAnchors.
  float scale = 1, bias = 0;        ///< From a match's product to its logit.

  bool matches_texts() const { return layout == Layout::kSoftmaxMatch || layout == Layout::kSigmoidMatch; }

  /// Whether its result is a map of the photo.
  bool is_dense() const { return task == Task::kSegment || task == Task::kDepth; }

  /// Whether its result says where things are in the photo.
  bool is_spatial() const { return is_dense() || task == Task::kDetect; }

  /// Whether one sample's outputs, all of them, are what it can read.
  bool fits(const std::vector<Type>& types) const;
};

/// A map's shape without a single channel that comes last.
inline Shape as_planes(const Shape& map) { return map.rank() == 4 && map[3] == 1 && map[1] > 1 ? map.part(0, 3) : map; }

inline constexpr int64_t kMaxMaskClasses = UINT16_MAX;

}  // namespace hexport
