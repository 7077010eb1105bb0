// The input is read as an input list, as a table of labels, as the names of classes, and as a table for `fit`.

#include "fuzz/scratch.h"
#include "fuzz/targets.h"
#include "runtime/sessions/input_file.h"
#include "tasks/classes/label_names.h"
#include "tasks/classes/labels.h"
#include "tasks/classes/table.h"

namespace hexport::fuzz {
namespace {

struct ListedFolder : Scratch {
  ListedFolder() {
    make_folder(path() / "in");
    for (const char* name : {"a.raw", "in/a.raw", "in/b c.raw"}) files.push_back(write(name, "", 24));
    files.push_back(write("half.raw", "\1\2\3\4", 8));
    files.push_back(write("empty.raw", ""));
  }

  std::vector<Path> files;
};

void load_samples(const InputFile& list, const Signature& signature) {
  const size_t samples = list.samples(signature);
  for (size_t sample = 0; sample < samples; ++sample) list.load(signature, sample);
}

}  // namespace

void try_lists(std::string_view input) {
  static const ListedFolder folder;
  const Path file = folder.write("list.txt", input);
  attempt([&] { read_labels(file, folder.files, {"cat", "dog", "cat, wild"}, 3); });
  attempt([&] { read_label_names(file); });
  attempt([&] { read_table(file, ""); });
  label_names_in_dictionary(input);
  if (may_leave_folder(input)) return;

  const Port floats{"x", {DType::kF32, {2, 3}}}, integers{"token.ids", {DType::kI16, {2, 3}}};
  for (const bool native : {false, true}) {
    const InputFile list(file, native);
    attempt([&] { load_samples(list, {{floats}}); });
    attempt([&] { load_samples(list, {{floats, integers}}); });
  }
}

}  // namespace hexport::fuzz
