#include "api/deploy/output_difference.h"

#include <cmath>

#include "support/arrays/npy.h"
#include "support/common/failure.h"

namespace hexport::api {
namespace {

Tensor read_as_floats(const Path& path, DType raw_type) {
  if (path.extension() == ".npy") return read_npy(path).to(DType::kF32);
  const Bytes raw = map_file(path);
  const Type type{raw_type, {static_cast<int64_t>(raw.size() / size_of(raw_type))}};
  return Tensor(type, raw.part(0, type.bytes())).to(DType::kF32);
}

void compare_files(const Path& actual_file, const Path& expected_file, DType raw_type, OutputDifference& difference) {
  if (map_file(actual_file).text() == map_file(expected_file).text()) return;
  const Tensor actual = read_as_floats(actual_file, raw_type), expected = read_as_floats(expected_file, raw_type);
  if (actual.shape() != expected.shape()) fail("{} has another shape than on this host", actual_file.string());

  double product = 0, actual_squares = 0, expected_squares = 0;
  for (int64_t index = 0; index < actual.count(); ++index) {
    const double x = actual.values()[index], y = expected.values()[index];
    if ((std::isnan(x) && std::isnan(y)) || (std::isinf(x) && x == y)) continue;
    product += x * y;
    actual_squares += x * x;
    expected_squares += y * y;
    difference.largest = std::max(difference.largest, std::abs(x - y));
  }
  const double cosine =
      actual_squares + expected_squares == 0 ? 1 : product / std::sqrt(actual_squares * expected_squares);
  difference.cosine = std::min(difference.cosine, std::isnan(cosine) ? -1 : cosine);
  difference.identical = false;
}

}  // namespace

std::string OutputDifference::describe() const {
  return identical ? "identical" : fmt::format("cosine {:.6f} at worst, differing by at most {:.3g}", cosine, largest);
}

OutputDifference compare_outputs(const Json& actual, const Json& expected, const std::vector<Port>& native) {
  OutputDifference difference;
  for (size_t index = 0; const Json& result : expected.at("results")) {
    const Json& outputs = actual.at("results").at(index++).at("outputs");
    for (const auto& [name, path] : result.at("outputs").items()) {
      const auto port = std::ranges::find(native, name, &Port::name);
      compare_files(outputs.at(name), path, port == native.end() ? DType::kF32 : port->type.dtype, difference);
    }
  }
  return difference;
}

}  // namespace hexport::api
