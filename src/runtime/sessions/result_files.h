#pragma once

#include "runtime/sessions/bundle_file.h"

namespace hexport {

/// What a run writes besides its outputs, and how.
struct ResultOptions {
  bool inputs = false;
  bool picture = false;
  bool native = false;  ///< A raw file keeps a type other than float32, and its name then ends in `_native.raw`.
};

/// One of the files in a sample's folder.
struct ResultFile {
  std::string name;
  std::vector<Type>
      types;  ///< Of its tensor as it is stored, for each of the bundle's entries. None for a picture or a map.
  bool wanted = true;  ///< Whether this run writes it.

  /// Each returns the file's path.
  Path save(const Path& folder, const Tensor& tensor) const;
  Path save(const Path& folder, const Image& picture) const;

  /// Whether a file has the format and the type that this one would have.
  bool is_like(const Path& path) const;
};

/// All that a model's runs may put into a sample's folder: .npy files or, if `raw`, bare ones.
struct ResultFiles {
  static constexpr const char *kFeatures = "features.png", *kPicture = "picture.png", *kMask = "mask.png";

  static bool is_image(const Path& name) { return name == kFeatures || name == kPicture || name == kMask; }

  /// Fails if two outputs would be written to one file, as `a/b` and `a_b` would. An input whose file's name is taken
  /// has `_input` added to it.
  ResultFiles(const BundleFile& bundle, const ResultOptions& options, bool raw);

  std::vector<ResultFile> all() const;

  std::vector<ResultFile> outputs, inputs;
  std::optional<ResultFile> picture;
  std::optional<ResultFile> map;  ///< A mask or a depth, at the photo's size.
};

/// Whether a run wrote this file, by its mark or signature. Where it can have neither, its name and format decide.
bool is_result(const Path& path);

}  // namespace hexport
