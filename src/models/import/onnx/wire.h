#pragma once

// Protobuf's wire format. Fields are matched by number and wire type together, so one of the wrong type is skipped
// like any unknown field, and is never misread.

#include <protozero/pbf_reader.hpp>

#include <optional>
#include <string_view>
#include <vector>

namespace hexport::onnx {

using Reader = protozero::pbf_reader;

constexpr uint32_t varint_field(uint32_t number) { return tag_and_type(number, protozero::pbf_wire_type::varint); }
constexpr uint32_t float_field(uint32_t number) { return tag_and_type(number, protozero::pbf_wire_type::fixed32); }
constexpr uint32_t double_field(uint32_t number) { return tag_and_type(number, protozero::pbf_wire_type::fixed64); }

/// A string, a message, or a packed list.
constexpr uint32_t bytes_field(uint32_t number) {
  return tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}

inline Reader reader_of(std::string_view message) { return {message.data(), message.size()}; }

inline std::string_view read_bytes(Reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

template <class T, class Packed>
void append_packed(std::vector<T>& list, const Packed& packed) {
  for (const T item : packed) list.push_back(item);
}

/// The last field of this number, or nothing.
inline std::optional<std::string_view> find_field(std::string_view message, uint32_t number) {
  std::optional<std::string_view> found;
  for (Reader reader = reader_of(message); reader.next(number, protozero::pbf_wire_type::length_delimited);)
    found = read_bytes(reader);
  return found;
}

/// The key and the value of a StringStringEntryProto.
inline std::pair<std::string_view, std::string_view> read_entry(std::string_view message) {
  return {find_field(message, 1).value_or(""), find_field(message, 2).value_or("")};
}

}  // namespace hexport::onnx
