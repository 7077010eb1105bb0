#pragma once

#include "api/jobs/entry_compiler.h"

namespace hexport::api {

/// The options for a vision-language model's encoder, beside a decoder in this precision.
template <class Options>
Options for_encoder(Options options, const std::string& precision) {
  options.precision = precision == "int4" ? "int8" : precision == "w4a16" ? "w8a16" : precision;
  return options;
}

/// Compiles such an encoder as any image model is, into the decoder's bundle.
class EncoderCompiler {
 public:
  /// The reporter is borrowed.
  EncoderCompiler(CompileOptions options, const Vision& vision, Reporter& reporter);

  /// In float.
  const Sight& sight() const { return sight_; }

  /// Its callees come before the decoder's, and its entry after.
  void begin(const Data& photos, BundleContents& contents);
  void end(BundleContents& contents) { contents.entries.push_back(std::move(own_.entries.at(0))); }

  EntryReport check(const BundleFile& bundle);

 private:
  const Component& model() const { return compiler_.models().front(); }

  CompileOptions options_;
  EntryCompiler compiler_;
  Sight sight_;
  Dataset tiles_;
  BundleContents own_;
  EntryReport report_;
};

}  // namespace hexport::api
