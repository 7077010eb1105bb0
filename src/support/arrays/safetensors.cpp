#include "support/arrays/safetensors.h"

#include <cstring>

#include "support/common/text.h"
#include "support/json/json.h"

namespace hexport {
namespace {

constexpr std::string_view kLfsPointerStart = "version https://git-lfs";

/// The format's names for element types are ours in upper case.
DType dtype_of(const Settings& entry) {
  const auto name = entry.get<std::string>("dtype");
  for (auto number = static_cast<int>(DType::kNone) + 1; number < static_cast<int>(DType::kCount); ++number) {
    if (lower_case(name) == name_of(static_cast<DType>(number))) return static_cast<DType>(number);
  }
  fail("{} has the unsupported element type {:.16}\n  use a checkpoint in f32, f16 or bf16", entry.source(), name);
}

/// A list of at most `limit` integers, none negative.
Dims sizes_of(const Settings& entry, const std::string& key, size_t limit) {
  const auto list = entry.get<Json::array_t>(key);
  if (list.size() > limit) fail("{}: \"{}\" exceeds the limit of {} numbers", entry.source(), key, limit);
  Dims sizes;
  for (const Json& size : list) {
    if (!size.is_number_unsigned() || size.get<uint64_t>() > INT64_MAX) {
      fail("{}: \"{}\" holds something that is not a size", entry.source(), key);
    }
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

Tensor tensor_of(const Settings& entry, const Bytes& data) {
  const Type type = {dtype_of(entry), sizes_of(entry, "shape", kMaxRank)};
  check(type.validate(), entry.source());
  const Dims offsets = sizes_of(entry, "data_offsets", 2);
  if (offsets.rank() != 2 || offsets[1] - offsets[0] != static_cast<int64_t>(type.bytes())) {
    fail("{}: its offsets do not span the {} bytes of {}", entry.source(), type.bytes(), to_string(type));
  }
  if (!fits_within(offsets[0], type.bytes(), data.size())) {
    fail("{} lies past the end of the file, which is truncated\n  download or copy it again", entry.source());
  }
  return {type, data.part(offsets[0], type.bytes())};
}

void check_apart(const std::map<std::string, Tensor>& tensors, const Path& path) {
  std::vector<ByteSpan> spans;
  for (const auto& [name, tensor] : tensors) {
    if (tensor.count() > 0) spans.push_back(tensor.bytes().span());
  }
  std::ranges::sort(spans, {}, &ByteSpan::data);
  const auto overlap = [](ByteSpan a, ByteSpan b) { return a.data() + a.size() > b.data(); };
  if (std::ranges::adjacent_find(spans, overlap) != spans.end()) fail("{} is damaged: tensors overlap", path.string());
}

std::string_view header_text(std::string_view file, const Path& path) {
  if (file.starts_with(kLfsPointerStart)) {
    fail("{} is a Git LFS pointer, not the weights themselves\n  install git-lfs and run `git lfs pull` in its folder",
         path.string());
  }
  uint64_t length = 0;
  if (file.size() <= sizeof length || file[sizeof length] != '{') fail("{} is not a safetensors file", path.string());
  std::memcpy(&length, file.data(), sizeof length);
  if (!fits_within(sizeof length, length, file.size())) {
    fail("{} is truncated\n  download or copy it again", path.string());
  }
  return file.substr(sizeof length, length);
}

}  // namespace

std::map<std::string, Tensor> read_safetensors(const Path& path) {
  const Bytes file = map_file(path);
  const std::string_view text = header_text(file.text(), path);
  const size_t data_offset = sizeof(uint64_t) + text.size();
  const Bytes data = file.part(data_offset, file.size() - data_offset);
  const Settings header(parse_json(text, "the header of " + path.string()), path.string());

  std::map<std::string, Tensor> tensors;
  for (const auto& entry : header.json().items()) {
    if (entry.key() != "__metadata__") tensors.emplace(entry.key(), tensor_of(header.section(entry.key()), data));
  }
  check_apart(tensors, path);
  return tensors;
}

}  // namespace hexport
