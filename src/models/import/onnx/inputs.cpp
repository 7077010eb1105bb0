#include "models/import/onnx/inputs.h"

#include <set>

#include "models/import/onnx/photos.h"
#include "models/import/onnx/tensors.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::onnx {
namespace {

/// "[batch, 3, ?, ?]".
std::string declared_shape(const ValueInfo& input) {
  std::vector<std::string> parts;
  for (const auto& [extent, symbol] : input.shape.value_or(std::vector<Dimension>()))
    parts.push_back(extent ? std::to_string(*extent) : std::string(symbol.empty() ? "?" : symbol));
  return fmt::format("[{}]", join(parts));
}

bool is_named_batch(const Dimension& dimension) {
  return lower_case(dimension.symbol).find("batch") != std::string::npos;
}

/// The inputs' declarations, while their free dimensions are filled in.
class InputPinner {
 public:
  explicit InputPinner(std::vector<ValueInfo> inputs) : inputs_(std::move(inputs)) {}

  void pin(const std::string& name, const Shape& shape) {
    const auto input = std::ranges::find(inputs_, name, &ValueInfo::name);
    if (input != inputs_.end()) return pin_input(*input, shape);
    for (ValueInfo& candidate : inputs_) {
      for (int axis = 0; candidate.shape && axis < std::ssize(*candidate.shape); ++axis) {
        if ((*candidate.shape)[axis].symbol == name && shape.rank() == 1) return pin_axis(candidate, axis, shape[0]);
      }
    }
    std::vector<std::string> known;
    for (const ValueInfo& other : inputs_) known.push_back(fmt::format("{} {}", other.name, declared_shape(other)));
    throw UsageError(fmt::format("--shape {}={} fits no input and no free dimension\n  the model's inputs are {}", name,
                                 to_string(shape), join(known)));
  }

  void pin_image(ImageSize size) {
    const auto is_image = [](const ValueInfo& input) { return height_axis(input).has_value(); };
    if (std::ranges::none_of(inputs_, is_image))
      throw UsageError("--size needs a model with an image input\n  pin other inputs with --shape");
    for (ValueInfo& input : inputs_) {
      const std::optional<int> axis = height_axis(input);
      if (!axis) continue;
      pin_axis(input, *axis, size.height);
      pin_axis(input, *axis + 1, size.width);
    }
  }

  /// The batch is the dimension so named, or else the first of several.
  void default_batches(int batch) {
    for (ValueInfo& input : inputs_) {
      if (!input.shape) continue;
      const auto named = std::ranges::find_if(*input.shape, is_named_batch);
      if (named == input.shape->end() && input.shape->size() < 2) continue;
      const int axis = named == input.shape->end() ? 0 : static_cast<int>(named - input.shape->begin());
      if (is_free((*input.shape)[axis])) pin_axis(input, axis, batch);
    }
  }

  PinnedInputs finish() && {
    PinnedInputs pinned;
    std::vector<std::string> unpinned;
    std::set<std::string> flags;
    for (const ValueInfo& input : inputs_) {
      pinned.types.push_back(type_of(input, symbols_));
      if (pinned.types.back().present()) continue;
      if (find_dtype(input.element_type) == DType::kNone) {
        pinned.obstacles.push_back({std::string(input.name), "input",
                                    fmt::format("hexport has no {} values", element_name(input.element_type)),
                                    "export the model with inputs that are tensors of floats, integers or booleans"});
      } else if (std::set<std::string> own = flags_for(input); !own.empty()) {
        flags.merge(own);
        unpinned.emplace_back(input.name);
      } else {
        fail("the input '{}' is {}, beyond the limits of {} axes and 2^32 elements", input.name, declared_shape(input),
             kMaxRank);
      }
    }
    if (!unpinned.empty()) {
      pinned.obstacles.push_back({join(unpinned, "', '"), "input",
                                  "there are free dimensions, and hexport compiles for fixed shapes",
                                  "pin them with " + join({flags.begin(), flags.end()}, " ")});
    }
    pinned.symbols = std::move(symbols_);
    return pinned;
  }

 private:
  bool is_free(const Dimension& dimension) const { return !dimension.extent && !symbols_.contains(dimension.symbol); }

  void pin_input(ValueInfo& input, const Shape& shape) {
    if (!input.shape) input.shape.emplace(shape.rank());
    if (std::ssize(*input.shape) != shape.rank())
      throw UsageError(
          fmt::format("the input '{}' is {}, so it cannot be {}", input.name, declared_shape(input), to_string(shape)));
    for (int axis = 0; axis < shape.rank(); ++axis) pin_axis(input, axis, shape[axis]);
  }

  void pin_axis(ValueInfo& input, int axis, int64_t extent) {
    Dimension& dimension = (*input.shape)[axis];
    if (dimension.extent.value_or(extent) != extent) {
      throw UsageError(fmt::format(
          "the input '{}' is {}, so its axis {} cannot be {}\n  export the model at that size, or with that axis free",
          input.name, declared_shape(input), axis, extent));
    }

    if (!dimension.symbol.empty() && symbols_.emplace(dimension.symbol, extent).first->second != extent) {
      throw UsageError(fmt::format("the dimension '{}' cannot be both {} and {}", dimension.symbol,
                                   symbols_[dimension.symbol], extent));
    }
    dimension.extent = extent;
  }

  /// The flags that would pin an input's free dimensions.
  std::set<std::string> flags_for(const ValueInfo& input) const {
    if (!input.shape) return {fmt::format("--shape {}=NxN...", input.name)};
    std::set<std::string> flags;
    std::vector<std::string> extents;
    bool nameless = false;
    for (const Dimension& dimension : *input.shape) {
      extents.push_back(is_free(dimension)
                            ? "N"
                            : std::to_string(dimension.extent ? *dimension.extent : symbols_.at(dimension.symbol)));
      if (is_free(dimension) && !dimension.symbol.empty()) flags.insert(fmt::format("--shape {}=N", dimension.symbol));
      nameless = nameless || (is_free(dimension) && dimension.symbol.empty());
    }
    if (nameless) flags.insert(fmt::format("--shape {}={}", input.name, join(extents, "x")));
    return flags;
  }

  std::vector<ValueInfo> inputs_;
  Symbols symbols_;
};

}  // namespace

Type type_of(const ValueInfo& value, const Symbols& symbols) {
  if (!value.shape || value.shape->size() > kMaxRank) return {};
  Type type{find_dtype(value.element_type)};
  for (const auto& [extent, symbol] : *value.shape) {
    if (!extent && !symbols.contains(symbol)) return {};
    type.shape.push_back(extent ? *extent : symbols.at(symbol));
  }
  return type.validate() ? type : Type();
}

PinnedInputs pin_inputs(const std::vector<ValueInfo>& inputs, const ImportOptions& options) {
  InputPinner pinner(inputs);
  for (const auto& [name, shape] : options.shapes) pinner.pin(name, shape);
  if (options.size) pinner.pin_image(*options.size);
  pinner.default_batches(options.batch.value_or(1));
  return std::move(pinner).finish();
}

}  // namespace hexport::onnx
