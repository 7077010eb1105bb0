#include "models/import/onnx/tensors.h"

#include "models/import/onnx/bad_model.h"
#include "models/import/onnx/wire.h"
#include "support/common/text.h"

namespace hexport::onnx {
namespace {

struct ElementType {
  const char* name;
  int bits;
  DType dtype = DType::kNone;
};

/// By their number in TensorProto.DataType.
// clang-format off
constexpr ElementType kElementTypes[] = {
    {"non-tensor", 0},        {"f32", 32, DType::kF32}, {"u8", 8, DType::kU8},    {"i8", 8, DType::kI8},
    {"u16", 16, DType::kU16}, {"i16", 16, DType::kI16}, {"i32", 32, DType::kI32}, {"i64", 64, DType::kI64},
    {"string", 0},            {"bool", 8, DType::kBool}, {"f16", 16, DType::kF16}, {"f64", 64, DType::kF64},
    {"u32", 32},              {"u64", 64},              {"complex64", 64},        {"complex128", 128},
    {"bf16", 16, DType::kBF16}, {"float8e4m3fn", 8},    {"float8e4m3fnuz", 8},    {"float8e5m2", 8},
    {"float8e5m2fnuz", 8},    {"u4", 4},                {"i4", 4},                {"float4e2m1", 4},
    {"float8e8m0", 8},        {"u2", 2},                {"i2", 2}};
// clang-format on

ElementType element_type_of(int64_t number) {
  return number >= 0 && number < std::ssize(kElementTypes) ? kElementTypes[number] : ElementType{"unknown", 0};
}

/// The elements of a tensor that lists them as numbers. Those narrower than the list's, f16 too, are its low bits.
template <class T>
Tensor from_list(const std::vector<T>& list, const Type& type) {
  if (std::ssize(list) != type.count()) fail("{} has {}", to_string(type), counted(list.size(), "element"));
  const Tensor listed = Tensor::of(type.shape, list);
  if (!std::is_integral_v<T> || !is_float(type.dtype)) return listed.to(type.dtype);
  return {type, listed.to(DType::kU16).bytes()};
}

uint64_t parse_size(std::string_view text) {
  if (const std::optional<uint64_t> size = parse_number<uint64_t>(text)) return *size;
  fail("'{}' is not an offset or a length", text);
}

/// The file at `location`, which must be in the model's folder. Links may also lead into the folder where the model
/// really is: the Hugging Face cache keeps every file of a model as a link into one folder of blobs.
Path confined(const Path& model, const Path& location) {
  namespace fs = std::filesystem;
  const Path folder = fs::absolute(model).parent_path();
  const Path file = fs::weakly_canonical(folder / location);
  const auto lies_in = [&](const Path& root) { return std::ranges::mismatch(root, file).in1 == root.end(); };
  if (location.is_absolute() || std::ranges::count(location, Path("..")) > 0 ||
      !(lies_in(fs::canonical(folder)) || lies_in(fs::canonical(model).parent_path()))) {
    fail("its external data '{}' lies outside the model's folder\n  keep the data beside the model", location.string());
  }
  if (!fs::is_regular_file(file))
    fail("its external data '{}' is missing\n  copy that file into {}", location.string(), folder.string());
  return file;
}

}  // namespace

const char* element_name(int64_t element_type) { return element_type_of(element_type).name; }

DType find_dtype(int64_t element_type) {
  const DType dtype = element_type_of(element_type).dtype;
  return is_float(dtype) ? DType::kF32 : dtype;
}

DType require_dtype(int64_t element_type) {
  const DType dtype = find_dtype(element_type);
  if (dtype != DType::kNone) return dtype;
  fail("hexport has no {} values\n  export the model with tensors of floats, integers or booleans",
       element_name(element_type));
}

Dims to_dims(Span<const int64_t> values) {
  if (values.size() > kMaxRank) fail("{} axes exceed the limit of {}", values.size(), kMaxRank);
  return Dims(values);
}

uint64_t stored_bytes(const TensorProto& tensor) {
  int64_t bits = element_type_of(tensor.element_type).bits;
  for (const int64_t extent : tensor.dims) bits = saturating_multiply(bits, std::max<int64_t>(extent, 0));
  return ceil_div<uint64_t>(bits, 8);
}

std::string_view external_file(const TensorProto& tensor) try {
  for (Reader reader = reader_of(tensor.message); reader.next(13, protozero::pbf_wire_type::length_delimited);) {
    if (const auto [key, value] = read_entry(read_bytes(reader)); key == "location") return value;
  }
  return {};
} catch (const protozero::exception&) {
  return {};
}

DType holder_of_nibbles(int64_t element_type) {
  constexpr int64_t kU4 = 21, kI4 = 22;
  return element_type == kU4 ? DType::kU8 : element_type == kI4 ? DType::kI8 : DType::kNone;
}

Tensor unpacked(const Tensor& bytes, int bits, const Type& type) {
  Tensor codes(type);
  const auto* const from = bytes.view().as<uint8_t>();
  auto* const to = codes.mutable_view().as<uint8_t>();
  const int sign = type.dtype == DType::kI8 ? 1 << (bits - 1) : 0;
  for (int64_t at = 0, count = type.count(); at < count; ++at)
    to[at] = static_cast<uint8_t>(((from[at * bits / 8] >> at * bits % 8 & ((1 << bits) - 1)) ^ sign) - sign);
  return codes;
}

Tensor TensorReader::read(const TensorProto& proto) {
  const DType holder = holder_of_nibbles(proto.element_type);
  if (holder == DType::kNone) require_dtype(proto.element_type);
  const Type type{holder == DType::kNone ? element_type_of(proto.element_type).dtype : holder, to_dims(proto.dims)};
  try {
    check(type.validate(), to_string(type.shape));
    if (holder == DType::kNone) return read_elements(proto.message, type);
    const Type packed{DType::kU8, {ceil_div<int64_t>(type.count(), 2)}};
    check(packed.validate(), to_string(type.shape));
    return unpacked(read_elements(proto.message, packed), 4, type);
  } catch (const protozero::exception&) {
    throw BadModel(fmt::format("the tensor '{}' is damaged", proto.name));
  } catch (const std::runtime_error& error) {
    throw BadModel(fmt::format("the tensor '{}': {}", proto.name, error.what()));
  }
}

Tensor TensorReader::read_elements(std::string_view message, const Type& type) {
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;
  std::map<std::string_view, std::string_view> entries;
  for (Reader reader = reader_of(message); reader.next();) {
    switch (reader.tag_and_type()) {
      case float_field(4): floats.push_back(reader.get_float()); break;
      case bytes_field(4): append_packed(floats, reader.get_packed_float()); break;
      case varint_field(5):
      case varint_field(7): integers.push_back(reader.get_int64()); break;
      case bytes_field(5):
      case bytes_field(7): append_packed(integers, reader.get_packed_int64()); break;
      case double_field(10): doubles.push_back(reader.get_double()); break;
      case bytes_field(10): append_packed(doubles, reader.get_packed_double()); break;
      case bytes_field(13): entries.insert(read_entry(read_bytes(reader))); break;
      case bytes_field(9): {
        const std::string_view raw = read_bytes(reader);
        if (raw.empty()) break;
        return {type, model_.file.part(raw.data() - model_.file.text().data(), raw.size())};
      }
      default: reader.skip();
    }
  }
  if (entries.contains("location")) return {type, external(entries, type.bytes())};
  if (type.dtype == DType::kF32) return from_list(floats, type);
  return type.dtype == DType::kF64 ? from_list(doubles, type) : from_list(integers, type);
}

Bytes TensorReader::external(const std::map<std::string_view, std::string_view>& entries, size_t size) {
  const std::string_view location = entries.at("location");
  if (!files_.contains(location)) files_[location] = map_file(confined(model_.path, location));
  const Bytes& file = files_[location];
  const uint64_t offset = entries.contains("offset") ? parse_size(entries.at("offset")) : 0;
  const uint64_t length = entries.contains("length") ? parse_size(entries.at("length")) : size;
  if (!fits_within(offset, length, file.size()))
    fail("its external data '{}' is cut short\n  copy or download that file again", location);
  return file.part(offset, length);
}

}  // namespace hexport::onnx
