#include "support/arrays/npy.h"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <cstring>
#include <set>

#include "core/base/arena.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;  // The header's length follows a major and a minor version.
constexpr size_t kHeaderOffset = kLengthOffset + sizeof(uint16_t);  // In version 1.0, which is the one written.
constexpr std::string_view kMarkedEnd = "\t\n";

struct Spelling {
  std::string_view code;
  DType dtype;
};
constexpr Spelling kSpellings[] = {{"f4", DType::kF32}, {"f2", DType::kF16}, {"f8", DType::kF64}, {"i1", DType::kI8},
                                   {"u1", DType::kU8},  {"i2", DType::kI16}, {"u2", DType::kU16}, {"i4", DType::kI32},
                                   {"i8", DType::kI64}, {"b1", DType::kBool}};

/// Reads the Python dictionary that describes an array: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class Header {
 public:
  Header(std::string_view text, std::string_view source) : rest_(text), source_(source) {
    std::set<std::string_view> keys;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = read_string();
      if (!keys.insert(key).second) fail_as_damaged();
      expect(":");
      read_value_of(key);
      accept(",");
    }
    if (keys.size() != 3) fail_as_damaged();
    check(type.validate(), source);
  }

  Type type;
  bool big_endian = false;
  bool fortran_order = false;

 private:
  [[noreturn]] void fail_as_damaged() const { fail("{} has a damaged header", source_); }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_as_damaged();
  }

  std::string_view read_string() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  void read_value_of(std::string_view key) {
    if (key == "descr") return read_dtype();
    if (key == "shape") return read_shape();
    if (key != "fortran_order") fail_as_damaged();
    fortran_order = accept("True");
    if (!fortran_order) expect("False");
  }

  void read_dtype() {
    if (accept("[")) fail("{} holds a structured array\n  save each field as an array of its own", source_);
    std::string_view code = read_string();
    big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    if (code == "O") fail("{} holds Python objects\n  save one rectangular array of numbers", source_);
    const Spelling* spelling = std::ranges::find(kSpellings, code, &Spelling::code);
    if (spelling == std::end(kSpellings)) {
      fail("{} has the unsupported element type {:.16}\n  convert it with astype to float32 or int64", source_, code);
    }
    type.dtype = spelling->dtype;
  }

  void read_shape() {
    expect("(");
    while (!accept(")")) {
      if (type.rank() == kMaxRank) fail("{} exceeds the limit of {} dimensions", source_, kMaxRank);
      int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc()) fail_as_damaged();
      type.shape.push_back(extent);
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2's long integers.
      accept(",");
    }
  }

  std::string_view rest_;
  std::string_view source_;
};

Tensor with_bytes_swapped(const Tensor& array) {
  Tensor swapped = array.clone();
  const size_t size = size_of(array.dtype());
  std::byte* element = swapped.mutable_view().data;
  for (int64_t at = 0; at < array.count(); ++at, element += size) std::reverse(element, element + size);
  return swapped;
}

/// Reorders elements that were stored with the first axis varying fastest.
Tensor from_fortran_order(const Tensor& array) {
  Tensor ordered(array.type());
  const Shape& shape = array.shape();
  const Dims strides = shape.strides();
  const size_t size = size_of(array.dtype());
  std::byte* const to = ordered.mutable_view().data;
  Dims index = Dims::filled(shape.rank(), 0);
  int64_t place = 0;
  for (int64_t at = 0, count = array.count(); at < count; ++at) {
    std::memcpy(to + place * size, array.bytes().data() + at * size, size);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      place += strides[axis];
      if (++index[axis] < shape[axis]) break;
      place -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return ordered;
}

std::string_view header_text(std::string_view file, std::string_view source) {
  if (file.starts_with("PK")) fail("{} is an archive of arrays\n  give it the extension .npz", source);
  if (!file.starts_with(kMagic)) fail("{} is not a NumPy array\n  save it with numpy.save", source);
  uint32_t length = 0;
  if (file.size() < kLengthOffset + sizeof length) fail("{} is truncated", source);
  const int version = static_cast<uint8_t>(file[kMagic.size()]);
  if (version < 1 || version > 3) fail("{} is in version {} of NumPy's format, which is unknown", source, version);
  const size_t length_size = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  std::memcpy(&length, &file[kLengthOffset], length_size);
  if (!fits_within(kLengthOffset + length_size, length, file.size())) fail("{} is truncated", source);
  return file.substr(kLengthOffset + length_size, length);
}

}  // namespace

Tensor parse_npy(const Bytes& file, std::string_view source) {
  const std::string_view text = header_text(file.text(), source);
  const Header header(text, source);
  const size_t offset = text.data() + text.size() - file.text().data();
  const size_t present = file.size() - offset;
  if (present != header.type.bytes()) {
    fail("{} {}: {} takes {} bytes, but there are {}", source,
         present < header.type.bytes() ? "is truncated" : "holds more than its array", to_string(header.type),
         header.type.bytes(), present);
  }
  Tensor array(header.type, file.part(offset, present));
  if (header.big_endian) array = with_bytes_swapped(array);
  if (header.fortran_order) array = from_fortran_order(array);
  return array.to(array.dtype());  // Aligns it.
}

Tensor read_npy(const Path& path) { return parse_npy(map_file(path), path.string()); }

std::string npy_header(const Type& array, NpyMark mark) {
  const Spelling* spelling = std::ranges::find(kSpellings, array.dtype, &Spelling::dtype);
  if (spelling == std::end(kSpellings)) fail("NumPy has no {}", name_of(array.dtype));
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   size_of(array.dtype) == 1 ? '|' : '<', spelling->code, fmt::join(array.shape, ", "),
                                   array.rank() == 1 ? "," : "");
  const std::string_view end = mark == NpyMark::kResult ? kMarkedEnd : "\n";
  const auto length =
      static_cast<uint16_t>(round_up(kHeaderOffset + header.size() + end.size(), kAlignment) - kHeaderOffset);
  header.resize(length - end.size(), ' ');
  const std::string version_and_length{1, 0, static_cast<char>(length & UINT8_MAX), static_cast<char>(length >> 8)};
  return fmt::format("{}{}{}{}", kMagic, version_and_length, header, end);
}

void write_npy(const Path& path, View array, NpyMark mark) {
  const std::string header = npy_header(array, mark);
  OutputFile file(path);
  file.write(bytes_of(header));
  file.write({array.data, array.bytes()});
  file.commit();
}

bool is_marked_npy(const Bytes& file) {
  if (!file.text().starts_with(kMagic) || file.size() < kHeaderOffset) return false;
  uint16_t length = 0;
  std::memcpy(&length, file.data() + kLengthOffset, sizeof length);
  return file.text().substr(kHeaderOffset, length).ends_with(kMarkedEnd);
}

}  // namespace hexport
