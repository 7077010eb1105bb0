#include "runtime/sessions/raw_inputs.h"

#include <cmath>

#include "support/common/failure.h"
#include "support/common/tensor.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// Small integers, read as floats, are tiny fractions: this finds a file of int32 that the size alone would pass.
void require_whole_numbers(const Tensor& floats, const Port& input, const Path& source) {
  if (holds_whole_numbers(floats)) return;
  fail(
      "{}: the input '{}' is {}, but its file, read as float32, holds fractions\n  `run --native-inputs` takes "
      "files of {}",
      source.string(), input.name, to_string(input.type), name_of(input.type.dtype));
}

/// How many files of `size` bytes make up the batch; 1 if no number does.
size_t parts_of_batch(const Type& type, size_t size) {
  const size_t parts = size == 0 ? 0 : type.bytes() / size;
  return parts > 1 && parts * size == type.bytes() && type.shape.rank() > 1 && type.shape[0] % parts == 0 ? parts : 1;
}

}  // namespace

bool is_same_tensor(std::string_view listed, std::string_view own) {
  const auto plain = [](unsigned char letter) { return std::isalnum(letter) != 0 ? letter : '_'; };
  return std::ranges::equal(listed, own, {}, plain, plain);
}

RawInputs::RawInputs(Path path, bool native)
    : path_(std::move(path)),
      list_(is_input_list(path_) ? read_input_list(path_) : InputList{.samples = {{ListedFile{.path = path_}}}}),
      native_(native) {}

const Path& RawInputs::file_for(const Signature& signature, size_t input, size_t line) const {
  const std::vector<ListedFile>& files = list_.samples[line];
  const std::string& name = signature.inputs[input].name;
  if (files.size() == signature.inputs.size()) {
    if (files[input].name.empty()) return files[input].path;
    auto found = std::ranges::find(files, name, &ListedFile::name);
    if (found == files.end()) {
      found = std::ranges::find_if(files, [&](const ListedFile& file) { return is_same_tensor(file.name, name); });
    }
    if (found != files.end()) return found->path;
  }
  refuse_line(signature, line);
}

void RawInputs::refuse_line(const Signature& signature, size_t line) const {
  std::vector<std::string> wanted;
  for (const Port& port : signature.inputs) wanted.push_back(port.name + ":=FILE");
  std::string fault = fmt::format("does not give just the model's {}", counted(wanted.size(), "input"));
  for (const ListedFile& file : list_.samples[line]) {
    const auto is_named = [&](const Port& port) { return is_same_tensor(file.name, port.name); };
    if (!file.name.empty() && std::ranges::none_of(signature.inputs, is_named))
      fault = fmt::format("names '{}', which is not an input of the model", file.name);
  }
  fail("{}: sample {} {}\n  in an input list, write it as: {}", path_.string(), line + 1, fault, join(wanted, " "));
}

void RawInputs::refuse_size(const Path& file, size_t size, const Port& input, size_t lines) const {
  const Type type = stored_type(input);
  fail(
      "{} has {} bytes, but the input '{}' takes {} as {}{}\n  a raw file holds float32, or with --native-inputs the "
      "input's own type, and no header",
      file.string(), size, input.name, type.bytes() / lines, to_string(type),
      lines > 1 ? fmt::format(" in {} parts", lines) : "");
}

size_t RawInputs::lines_per_run(const Signature& signature) const {
  size_t lines = 1;
  for (size_t index = 0; index < signature.inputs.size(); ++index) {
    const Type type = stored_type(signature.inputs[index]);
    const Path& file = file_for(signature, index, 0);
    const size_t size = map_file(file).size();
    if (index == 0 && is_input_list(path_)) lines = parts_of_batch(type, size);
    if (size * lines != type.bytes()) refuse_size(file, size, signature.inputs[index], lines);
  }
  return lines;
}

size_t RawInputs::runs(const Signature& signature) const {
  return ceil_div(list_.samples.size(), lines_per_run(signature));
}

std::vector<Tensor> RawInputs::load(const Signature& signature, size_t run) const {
  const size_t lines = lines_per_run(signature), first = run * lines;
  std::vector<Tensor> tensors;
  for (size_t index = 0; index < signature.inputs.size(); ++index) {
    const Port& input = signature.inputs[index];
    Tensor batch(stored_type(input));
    std::byte* const begin = batch.mutable_view().data;
    std::byte* filled = begin;
    for (size_t line = first; line < std::min(first + lines, list_.samples.size()); ++line) {
      const Path& file = file_for(signature, index, line);
      const Bytes part = map_file(file);
      if (part.size() * lines != batch.bytes().size()) refuse_size(file, part.size(), input, lines);
      filled = std::copy_n(part.data(), part.size(), filled);
    }
    std::fill(filled, begin + batch.bytes().size(), std::byte{0});
    if (!native_ && !is_float(input.type.dtype)) require_whole_numbers(batch, input, path_);
    tensors.push_back(batch.to(input.type.dtype));
  }
  return tensors;
}

}  // namespace hexport
