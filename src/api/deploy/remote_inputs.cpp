#include "api/deploy/remote_inputs.h"

#include <fmt/core.h>

#include "runtime/sessions/output_folder.h"
#include "runtime/sessions/unpacked_archive.h"
#include "support/archives/npz.h"
#include "support/common/collect.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

// Each adds the files for one input in `folder`, and returns the runner's argument, whose stem names its outputs.

Path pack_file(const Path& source, const Path& folder, std::vector<device::Parcel>& files) {
  return files.emplace_back(device::Parcel{folder / source.filename(), map_file(source)}).name;
}

Path pack_archive(const Path& source, const Path& folder, std::vector<device::Parcel>& files) {
  const TemporaryFolder scratch;
  write_unpacked_archive(scratch.path(), read_npz(source));
  Path unpacked = folder / source.stem().concat(kUnpackedExtension);
  for (const Path& file : std::filesystem::directory_iterator(scratch.path())) pack_file(file, unpacked, files);
  return unpacked;
}

/// Its files may lie anywhere, so they get numbers and the list is written anew.
Path pack_list(const InputFile& input, const Path& folder, std::vector<device::Parcel>& files) {
  const InputList& list = input.raw()->list();
  std::string text = "%" + join(list.outputs, " ");
  std::map<Path, std::string> packed;
  for (const std::vector<ListedFile>& line : list.samples) {
    text += "\n";
    for (const auto& [name, path] : line) {
      const auto [place, is_new] = packed.emplace(path, folder / fmt::format("{}.raw", packed.size()));
      if (is_new) files.push_back({place->second, map_file(path)});
      text += fmt::format("{}{}{} ", name, name.empty() ? "" : ":=", place->second);
    }
  }
  return files.emplace_back(device::Parcel{folder / input.path().filename(), Bytes::copy_of(bytes_of(text))}).name;
}

}  // namespace

RemoteInputs pack_inputs(const HostSessions& sessions, const std::vector<RunInput>& inputs) {
  RemoteInputs packed{.names = collect(inputs, &RunInput::name)};
  const std::map<Path, Path> names = result_names(packed.names);
  for (const RunInput& given : inputs) {
    const Path &source = given.path, folder = fmt::format("in/{}", packed.arguments.size());
    const Path named = (folder / names.at(given.name())).parent_path();  // So that the runner names outputs alike.
    if (!source.empty()) packed.sources.push_back(source);
    if (!given.texts.empty()) {
      packed.results.push_back(given.texts.size());
      if (!source.empty()) packed.arguments.push_back(pack_file(source, named, packed.files));
      continue;
    }
    const InputFile input = sessions.open(source);
    const Signature signature = sessions.file().signature(sessions.entry_for(input));
    // Arrays are loaded here too, so that what the device would refuse is refused before anything is sent.
    for (size_t sample = 0, count = input.samples(signature); sample < count && !input.photo(); ++sample)
      input.load(signature, sample);
    packed.results.push_back(count_results(input, signature));
    packed.has_photos |= input.photo().has_value();
    packed.arguments.push_back(is_input_list(source) ? pack_list(input, folder, packed.files)
                               : is_archive(source)  ? pack_archive(source, named, packed.files)
                                                     : pack_file(source, named, packed.files));
  }
  return packed;
}

}  // namespace hexport::api
