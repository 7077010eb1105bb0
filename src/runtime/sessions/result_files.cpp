#include "runtime/sessions/result_files.h"

#include <map>

#include "runtime/sessions/batches.h"
#include "runtime/sessions/predictor.h"
#include "support/arrays/npy.h"
#include "support/common/failure.h"
#include "support/platform/own_files.h"
#include "tasks/vision/image_file.h"
#include "tasks/vision/mask_file.h"

namespace hexport {
namespace {

bool is_npy(const Path& path) { return path.extension() == ".npy"; }

/// As hexport leaves it: RGB or grey, with only the chunk sRGB between the header and the pixels. Few programs write
/// that.
bool is_bare_png(const Bytes& file) {
  const auto has = [&](size_t offset, std::string_view bytes) {
    return file.size() > offset && file.text().substr(offset).starts_with(bytes);
  };
  return has(1, "PNG") && (has(24, "\x08\x02") || has(24, {"\x08\x00", 2})) && has(37, "sRGB") && has(50, "IDAT");
}

std::string file_name_of(const Port& port, bool raw, bool native) {
  std::string name = port.name;
  std::ranges::replace(name, '/', '_');  // A model names its tensors as it likes, "/encoder/out" included.
  return name + (!raw ? ".npy" : native && port.type.dtype != DType::kF32 ? "_native.raw" : ".raw");
}

void add_types(const std::vector<Port>& ports, bool keep_dtype, size_t batch, std::vector<ResultFile>& files) {
  for (size_t index = 0; index < std::min(ports.size(), files.size()); ++index) {
    const Type whole{keep_dtype ? ports[index].type.dtype : DType::kF32, ports[index].type.shape};
    files[index].types.insert(files[index].types.end(), {whole, part_of_batch(whole, batch)});
  }
}

}  // namespace

Path ResultFile::save(const Path& folder, const Tensor& tensor) const {
  Path path = folder / name;
  if (name.ends_with(".npy")) {
    write_npy(path, tensor.view(), NpyMark::kResult);
  } else {
    name == ResultFiles::kMask ? write_mask(path, tensor)
                               : write_file(path, tensor.to(types.front().dtype).bytes().span());
    sign_file(path);
  }
  return path;
}

Path ResultFile::save(const Path& folder, const Image& picture) const {
  Path path = folder / name;
  write_png(path, picture);
  sign_file(path);
  return path;
}

bool ResultFile::is_like(const Path& path) const {
  try {
    const Bytes content = map_file(path);
    if (types.empty()) return is_bare_png(content);
    if (is_npy(path)) return std::ranges::count(types, parse_npy(content, name).type()) != 0;
    return std::ranges::count(types, content.size(), &Type::bytes) != 0;
  } catch (const Failure&) {
    return false;
  }
}

ResultFiles::ResultFiles(const BundleFile& bundle, const ResultOptions& options, bool raw) {
  std::map<std::string, std::string> taken;  // Each file's tensor.
  for (const Port& output : bundle.outputs(0)) {
    const auto& [file, first] = *taken.emplace(file_name_of(output, raw, options.native), output.name).first;
    if (first != output.name) {
      fail(
          "the outputs '{}' and '{}' would share the file name '{}'\n  rename one in the model, or compile it with "
          "--outputs",
          first, output.name, file);
    }
    outputs.push_back({.name = file});
  }
  for (Port input : bundle.signature(0).inputs) {
    while (!taken.emplace(file_name_of(input, raw, options.native), input.name).second) input.name += "_input";
    inputs.push_back({.name = file_name_of(input, raw, options.native), .wanted = options.inputs});
  }
  for (uint32_t entry = 0; entry < bundle.entry_count(); ++entry) {
    const Signature signature = bundle.signature(entry);
    add_types(bundle.outputs(entry), !raw || options.native, signature.batch(), outputs);
    add_types(signature.inputs, !raw || options.native, signature.batch(), inputs);
  }
  if (has_picture(bundle))
    picture = {.name = bundle.decoding().is_spatial() ? kPicture : kFeatures, .wanted = options.picture};
  if (raw || !bundle.decoding().is_dense()) return;
  map = {.name = bundle.task() == Task::kSegment ? kMask : "depth.npy"};
  while (taken.contains(map->name)) map->name.insert(0, "photo_");
}

std::vector<ResultFile> ResultFiles::all() const {
  std::vector<ResultFile> files = outputs;
  files.insert(files.end(), inputs.begin(), inputs.end());
  if (picture) files.push_back(*picture);
  if (map) files.push_back(*map);
  return files;
}

bool is_result(const Path& path) {
  if (!has_content(path)) return false;
  if (is_npy(path)) return is_marked_npy(map_file(path));
  const bool is_listed = path.extension() == ".raw" && path.parent_path().filename().string().starts_with("Result_");
  if (!is_listed && !ResultFiles::is_image(path.filename())) return false;
  const Signed signature = signature_on(path);
  return signature == Signed::kCannotBe ? is_listed || is_bare_png(map_file(path)) : signature == Signed::kYes;
}

}  // namespace hexport
