#pragma once

#include "runtime/qnn/config_file.h"

namespace hexport::qnn {

/// A key of a backend-extension file.
struct ConfigKey {
  /// Takes a value, as text. It may add a warning, and throws UsageError; `source` is what both call the key.
  using Apply = void (*)(const std::string& value, const std::string& source, ConfigFile& config);

  std::string_view path;         ///< Its sections and its name, joined by dots, with no indices.
  std::optional<ConfigUse> use;  ///< When it matters, if ever.
  Apply apply = nullptr;         ///< Null if hexport does not follow it.
};

/// The key that names the inner file.
inline constexpr std::string_view kInnerFileKey = "backend_extensions.config_file_path";

Span<const ConfigKey> all_config_keys();

}  // namespace hexport::qnn
