#pragma once

#include <variant>

#include "compiler/export/c_export.h"
#include "compiler/export/context_export.h"
#include "compiler/export/genie_export.h"

namespace hexport::api {

enum class ExportKind : uint8_t { kContext, kOnnxQdq, kOnnxEpContext, kGenie, kC };
inline constexpr const char* kExportKinds[] = {"context", "onnx-qdq", "onnx-epcontext", "genie", "c"};

struct ExportOptions {
  Path bundle;
  ExportKind kind = ExportKind::kContext;
  Path output;
  std::optional<ImageSize> size;
  bool for_emulator = false;

  const char* kind_name() const { return kExportKinds[static_cast<size_t>(kind)]; }
};

struct ExportReport {
  ExportOptions asked;
  BundleFile bundle;
  uint32_t entry = 0;
  std::variant<std::monostate, ContextInterface, GenieExport, ExportedC> written;  ///< ONNX describes itself.
  uint64_t file_bytes = 0;                                                         ///< Where one file is written.
};

/// Writes a bundle in a form that other runtimes take.
ExportReport export_bundle(const ExportOptions& options, Reporter& reporter);

}  // namespace hexport::api
