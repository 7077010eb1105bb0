#include "api/answers/describe_bundle.h"
#include "runtime/sessions/context_file.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

Json describe_tensors(const std::vector<qnn::TensorSpec>& tensors, const char* role, Answer& answer) {
  Json list = Json::array();
  for (const qnn::TensorSpec& tensor : tensors) {
    const DType dtype = qnn::dtype_of(tensor.data_type);
    Json json = {{"name", tensor.name}, {"dtype", name_of(dtype)}, {"shape", to_json(tensor.shape)}};
    std::string text = fmt::format("{} {}", tensor.name, to_string(Type{dtype, tensor.shape}));
    if (!tensor.scales.empty()) {
      json.update({{"scale", tensor.scales[0]}, {"zero_point", tensor.zero_point}});
      text += fmt::format(", scale {}, zero point {}", tensor.scales[0], tensor.zero_point);
    }
    list.push_back(json);
    answer.row(role, text);
  }
  return list;
}

Answer describe_context(const Path& path, const Bytes& binary) {
  const qnn::ContextInfo context = read_context(path, binary);
  Answer answer{{{"kind", "context"},
                 {"file", path},
                 {"file_bytes", binary.size()},
                 {"npu", {{"soc_model", context.soc_model}, {"arch", context.arch}, {"sdk_build", context.build_id}}}},
                fmt::format("{}: a QNN context binary of {}\n", path.string(), format_size(binary.size()))};
  answer.row("target", fmt::format("SoC {}, HTP v{}, QNN {}", context.soc_model, context.arch, context.build_id));
  for (const qnn::GraphInfo& graph : context.graphs) {
    answer.row("graph", fmt::format("{} ({} MB of VTCM, {} to spill into)", graph.name, graph.vtcm_megabytes,
                                    format_size(graph.spill_fill_bytes)));
    answer.json["graphs"].push_back({{"name", graph.name},
                                     {"vtcm_megabytes", graph.vtcm_megabytes},
                                     {"spill_fill_bytes", graph.spill_fill_bytes},
                                     {"inputs", describe_tensors(graph.inputs, "input", answer)},
                                     {"outputs", describe_tensors(graph.outputs, "output", answer)}});
  }
  return answer;
}

}  // namespace

Answer inspect_file(const Path& file) {
  const Bytes bytes = map_file(file);
  if (may_be_context(file, bytes)) return describe_context(file, bytes);
  const BundleFile bundle(bytes, file.string());
  for (uint32_t index = 0; index < bundle->sections()->size(); ++index)
    check(bundle.bundle().host_section(index), bundle.name());
  return describe_bundle(bundle);
}

}  // namespace hexport::api
