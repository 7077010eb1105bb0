#include "compiler/export/c_export.h"

#include <fmt/format.h>

#include <cctype>

#include "compiler/export/c_spelling.h"
#include "core/executor/fixed_arena.h"
#include "runtime/sessions/byte_inputs.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/own_files.h"

namespace hexport {
namespace {

/// Beyond any microcontroller's flash, and a C compiler already takes gigabytes for it.
constexpr size_t kMaxArrayBytes = 64'000'000;

constexpr std::string_view kWrittenByExport = "/* Written by `hexport export --as c`";

constexpr const char* kModelHeader = R"({mark}, from {origin} in {precision}.
 *
{ports} */
#ifndef {NAME}_MODEL_H
#define {NAME}_MODEL_H

#include <hexport/micro.h>

/* static HEXPORT_MICRO_ALIGNED unsigned char arena[{NAME}_ARENA_BYTES]; */
#define {NAME}_ARENA_BYTES {arena}
{encodings}
#ifdef __cplusplus
extern "C" {{
#endif

extern const HexportMicroModel {name}_model;

#ifdef __cplusplus
}}
#endif

#endif
)";

constexpr const char* kInputEncoding = R"(
/* Input {index} takes codes: value / SCALE, rounded, plus ZERO_POINT, and clamped to 0 and 255. */
#define {NAME}_INPUT_{index}_SCALE {scale:.8e}f
#define {NAME}_INPUT_{index}_ZERO_POINT {zero}
)";

constexpr const char* kBeforeArray = R"({mark}. The header beside it describes the model. */
#include <hexport/micro.h>

{declarations}
static const HexportMicroOp* const {name}_ops[] = {{{ops}}};

HEXPORT_MICRO_ALIGNED const unsigned char {name}_bundle[{bytes}] = {{
)";

constexpr const char* kAfterArray = R"(}};

const HexportMicroModel {name}_model = {{{name}_bundle, sizeof {name}_bundle, {entry}, {name}_ops, {op_count}}};
)";

void check_suits_firmware(const BundleFile& bundle, uint32_t entry) {
  if (!bundle.npu_graphs(entry).empty()) {
    fail("{} is for the NPU of {}, and --as c is for firmware\n  compile the model again with --target cortex-m4",
         bundle.name(), bundle->target()->string_view());
  }
  if (!bundle.callees(entry).empty()) {
    fail("{} needs a plug-in, which firmware cannot load\n  `hexport check MODEL --target cortex-m4` names the nodes",
         bundle.name());
  }
  if (bundle.size() > kMaxArrayBytes) {
    fail("{} is {}, beyond the limit of {} for an array in C", bundle.name(), format_size(bundle.size()),
         format_size(kMaxArrayBytes));
  }
}

bool is_exported_c(const Bytes& file) { return file.text().starts_with(kWrittenByExport); }

std::string port_lines(const char* role, const std::vector<Port>& ports) {
  std::string lines;
  for (size_t index = 0; index < ports.size(); ++index) {
    const auto& [name, type, varies] = ports[index];
    lines += fmt::format(" * {} {}: {}, {}, {} bytes\n", role, index, c_literal(name), to_string(type), type.bytes());
  }
  return lines;
}

std::string model_header(const BundleFile& bundle, uint32_t entry, const std::string& name, size_t arena_bytes) {
  std::string capitals = name;
  std::ranges::transform(name, capitals.begin(), [](char c) { return std::toupper(c); });
  std::vector<Port> inputs = bundle.signature(entry).inputs;
  std::string encodings;
  for (const auto& [index, bytes] : find_byte_inputs(*bundle.entry(entry).program())) {
    inputs[index].type.dtype = DType::kU8;
    encodings += fmt::format(kInputEncoding, fmt::arg("NAME", capitals), fmt::arg("index", index),
                             fmt::arg("scale", bytes.encoding.scale), fmt::arg("zero", bytes.encoding.zero_point));
  }
  const std::string ports = port_lines("Input", inputs) + port_lines("Output", bundle.outputs(entry));
  return fmt::format(kModelHeader, fmt::arg("mark", kWrittenByExport), fmt::arg("name", name),
                     fmt::arg("NAME", capitals), fmt::arg("origin", c_literal(bundle->model()->string_view())),
                     fmt::arg("precision", c_literal(bundle->precision()->string_view())), fmt::arg("ports", ports),
                     fmt::arg("arena", arena_bytes), fmt::arg("encodings", encodings));
}

void write_array(ByteSpan bytes, OutputFile& file) {
  constexpr size_t kBytesInLine = 16, kBytesInWrite = 1 << 16;
  std::string text;
  for (size_t first = 0; first < bytes.size(); first += kBytesInLine) {
    const Span<const uint8_t> line(reinterpret_cast<const uint8_t*>(&bytes[first]),
                                   std::min(kBytesInLine, bytes.size() - first));
    text += fmt::format("  {:#04x},\n", fmt::join(line, ", "));
    if (text.size() >= kBytesInWrite) file.write(bytes_of(std::exchange(text, {})));
  }
  file.write(bytes_of(text));
}

void write_model_source(const BundleFile& bundle, uint32_t entry, const std::string& name,
                        const std::vector<std::string>& ops, OutputFile& file) {
  std::string declarations;
  std::vector<std::string> addresses;
  for (const std::string& op : ops) {
    declarations += fmt::format("extern const HexportMicroOp hexport_micro_op_{};\n", op);
    addresses.push_back("\n  &hexport_micro_op_" + op);
  }
  file.write(bytes_of(fmt::format(kBeforeArray, fmt::arg("mark", kWrittenByExport), fmt::arg("name", name),
                                  fmt::arg("declarations", declarations), fmt::arg("bytes", bundle.size()),
                                  fmt::arg("ops", ops.empty() ? "NULL" : join(addresses, ",")))));
  write_array(bundle.bytes().span(), file);
  file.write(bytes_of(
      fmt::format(kAfterArray, fmt::arg("name", name), fmt::arg("entry", entry), fmt::arg("op_count", ops.size()))));
}

}  // namespace

ExportedC export_c(const BundleFile& bundle, uint32_t entry, const Path& path) {
  check_suits_firmware(bundle, entry);
  const bool names_header = path.extension() == ".h";
  const Path other = Path(path).replace_extension(names_header ? ".c" : ".h");
  const std::string name = c_identifier(path.stem(), "net_");
  ExportedC exported{.source = names_header ? other : path,
                     .header = names_header ? path : other,
                     .model = name + "_model",
                     .arena_bytes = unwrap(fixed_arena_bytes(bundle.bundle(), entry), bundle.name())};
  for (const StepKind& step : all_steps()) {
    if (uses_op(bundle.entry(entry), step.id)) exported.ops.emplace_back(step.name);
  }

  for (const Path& file : {path, other}) refuse_to_replace(file, "C from an export", is_exported_c);
  OutputFile source(exported.source), header(exported.header);
  write_model_source(bundle, entry, name, exported.ops, source);
  header.write(bytes_of(model_header(bundle, entry, name, exported.arena_bytes)));
  source.commit();
  header.commit();
  return exported;
}

}  // namespace hexport
