#include "runtime/generation/embeddings_file.h"

#include <cmath>
#include <cstdlib>

#include "support/arrays/npy.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

constexpr std::pair<std::string_view, DType> kEmbeddingTypes[] = {{"float32", DType::kF32}, {"float16", DType::kF16},
                                                                  {"int8", DType::kI8},     {"uint8", DType::kU8},
                                                                  {"int16", DType::kI16},   {"uint16", DType::kU16}};

Tensor rows_in(const Tensor& array, const Path& path, DType raw_type, int64_t width) {
  if ((!is_float(array.dtype()) && array.dtype() != raw_type) || array.count() == 0 || array.shape().rank() == 0 ||
      array.shape()[-1] != width)
    fail("{} is {}, but this model's embeddings are rows of {} floats", path.string(), to_string(array.type()), width);
  return array.reshaped({array.shape().rows(), width});
}

Tensor stored_rows(const Path& path, DType raw_type, int64_t width) {
  const Bytes file = map_file(path);
  const std::string extension = extension_of(path);
  for (const char* other : {".npz", ".pt", ".pth", ".safetensors"}) {
    if (extension == other) fail("{}: embeddings are an .npy or bare rows, not {}", path.string(), other);
  }
  if (file.text().starts_with("\x93NUMPY") || extension == ".npy")
    return rows_in(parse_npy(file, path.string()), path, raw_type, width);
  const size_t row_bytes = width * size_of(raw_type);
  if (file.size() == 0 || file.size() % row_bytes != 0) {
    fail("{} has {}, which is not whole rows of {} {}", path.string(), counted(file.size(), "byte"), width,
         name_of(raw_type));
  }
  return {{raw_type, {static_cast<int64_t>(file.size() / row_bytes), width}}, file};
}

}  // namespace

EmbeddingsFile EmbeddingsFile::parse(const std::string& argument) {
  for (const auto& [name, dtype] : kEmbeddingTypes) {
    const size_t at = (argument + ",").rfind(fmt::format(",{},", name));
    if (at == std::string::npos) continue;
    EmbeddingsFile file{argument.substr(0, at), dtype};
    if (argument.ends_with(name) && is_float(dtype)) return file;
    char* end = nullptr;
    file.scale = std::strtof(&argument[std::min(at + name.size() + 2, argument.size())], &end);
    const char* const offset = *end == ',' ? end + 1 : "none";
    file.offset = std::strtof(offset, &end);
    if (!(file.scale > 0) || end == offset || *end != '\0')
      throw UsageError(fmt::format("embeddings are FILE or FILE,TYPE,SCALE,OFFSET: not '{}'", argument));
    return file;
  }
  return {argument};
}

Tensor EmbeddingsFile::read(int64_t width) const {
  constexpr float kAbsurd = 1e9f;  // Far beyond any model's, but usual where other types are taken for float32.
  Tensor rows =
      (array.present() ? rows_in(array, path, dtype, width) : stored_rows(path, dtype, width)).to(DType::kF32);
  if (scale != 1 || offset != 0) {
    rows = rows.clone();
    for (float& x : rows.writable()) x = (x + offset) * scale;
  }
  if (!std::ranges::all_of(rows.values(), [](float x) { return std::abs(x) < kAbsurd; }))
    fail("{} holds infinity, NaN or huge numbers\n  bare rows are float32, unless given as FILE,TYPE,SCALE,OFFSET",
         path.string());
  return rows;
}

}  // namespace hexport
