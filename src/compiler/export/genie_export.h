#pragma once

#include "runtime/sessions/bundle_file.h"
#include "support/common/reporter.h"

namespace hexport {

struct GenieFile {
  std::string name;
  uint64_t bytes = 0;
};

struct GenieExport {
  std::vector<GenieFile> files;  ///< The config is the last.
  int64_t longest_prompt = 0;    ///< That Genie will take.
};

/// Writes a new folder that Qualcomm's Genie runs from within: a language model's context binaries, its tokenizer and
/// a dialog's config. For the emulator the graphs are compiled again, with weights of their own.
GenieExport export_genie(const BundleFile& bundle, const Path& path, bool for_emulator, Reporter& reporter);

}  // namespace hexport
