// hexport replaces only what it would have written itself. Most of its files are known by their content.
#pragma once

#include <functional>

#include "support/platform/file.h"

namespace hexport {

/// Whether a file with something in it is at the path, or at the end of a link there.
bool has_content(const Path& path);

/// Fails if the path has content that `is_own` does not know. `kind` is what is to go there: "a bundle".
void refuse_to_replace(const Path& path, std::string_view kind, const std::function<bool(const Bytes&)>& is_own);

/// For a file whose content cannot say who wrote it: says so in an extended attribute, which a change makes void.
void sign_file(const Path& path);

enum class Signed : uint8_t {
  kYes,
  kNo,
  kCannotBe,  ///< The file system has no extended attributes.
};

Signed signature_on(const Path& path);

}  // namespace hexport
