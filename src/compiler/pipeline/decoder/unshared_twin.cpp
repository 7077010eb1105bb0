#include "compiler/pipeline/decoder/unshared_twin.h"

#include "compiler/bundle/bundle_reader.h"
#include "compiler/pipeline/decoder/npu_contexts.h"
#include "runtime/generation/stored_model.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

ContextPlan unshared_plan(const BundleFile& file, const std::vector<uint32_t>& entries, size_t stages) {
  const stored::LanguageModel& model = language_model_of(file);
  const stored::NpuGraph& graph = *file.npu_graphs(0).at(0).second;
  const Span<const int32_t> ends = span_of(model.part_ends());
  if (ends.empty() || ends.front() < 1 || !std::ranges::is_sorted(ends, std::less_equal()) ||
      std::cmp_not_equal(ends.back(), stages))
    fail("{} is damaged: its parts are not its stages", file.name());
  ContextPlan plan{{graph.soc_model(), graph.vtcm_megabytes(), graph.optimization_level()},
                   model.context(),
                   {},
                   {ends.begin(), ends.end()}};
  for (const uint32_t entry : entries) plan.variants.push_back(file.entry(entry).step_tokens());
  return plan;
}

/// All of a graph that loading it needs.
NpuCallee copy_of(const BundleFile& file, const stored::NpuGraph& graph) {
  NpuCallee callee;
  callee.compiled.binary = file.share(unwrap(file.bundle().section(graph.section()), file.name()));
  callee.context.build_id = graph.sdk_build()->str();
  callee.context.soc_model = graph.soc_model();
  callee.context.arch = graph.arch();
  callee.context.graphs.push_back({.name = graph.name()->str(), .vtcm_megabytes = graph.vtcm_megabytes()});
  for (const flatbuffers::String* name : *graph.inputs()) callee.inputs.push_back(name->str());
  for (const flatbuffers::String* name : *graph.outputs()) callee.outputs.push_back(name->str());
  return callee;
}

/// An encoder shares nothing, and is copied. Its callees are the first, so they keep their numbers.
BundleContents unshared_contents(const BundleFile& file, const std::vector<uint32_t>& entries, Reporter& reporter) {
  const stored::LanguageModel& model = language_model_of(file);
  BundleContents contents{.target = file->target()->str(),
                          .precision = file->precision()->str(),
                          .model = file->model()->str(),
                          .revision = file->revision()->str(),
                          .architecture = file->architecture()->str(),
                          .float_bytes = file->float_bytes(),
                          .language_model = {{.language = language_of(file),
                                              .limits = limits_of(file),
                                              .rope = rope_of(file),
                                              .cache_bytes = model.cache_bytes(),
                                              .embedding = embedding_table_of(file),
                                              .room = adapter_room_of(file)}}};
  BundleLanguageModel& twin = *contents.language_model;
  const std::optional<uint32_t> encoder = encoder_of(file);
  const std::optional<Sight> sight = sight_of(file);
  if (encoder) {
    for (const auto& [callee, graph] : file.npu_graphs(*encoder)) contents.callees.push_back(copy_of(file, *graph));
  }
  const std::vector<Graph> stages = read_stages(file);
  add_npu_entries(stages, unshared_plan(file, entries, stages.size()), contents, reporter);
  if (encoder && sight) {
    twin.vision = sight->vision;
    contents.entries.push_back({"encoder", read_program(file, *encoder), std::nullopt, sight->preprocessing});
  }
  return contents;
}

}  // namespace

void write_unshared_twin(const BundleFile& file, const std::vector<uint32_t>& entries, OutputFile& twin,
                         Reporter& reporter) {
  write_bundle(unshared_contents(file, entries, reporter), twin);
}

std::vector<Bytes> unshared_contexts(const BundleFile& file, const std::vector<uint32_t>& entries, Reporter& reporter) {
  const BundleContents contents = unshared_contents(file, entries, reporter);
  std::vector<Bytes> binaries;
  for (const int32_t part : contents.entries.at(0).parts) binaries.push_back(contents.callees[part].compiled.binary);
  return binaries;
}

std::vector<uint32_t> stepping_entries(const BundleFile& file) {
  std::vector<uint32_t> entries = variants_of(file);
  std::erase_if(entries, [&](uint32_t entry) { return file.entry(entry).step_tokens() >= limits_of(file).context; });
  return entries;
}

}  // namespace hexport
