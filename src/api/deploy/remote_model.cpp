#include "api/deploy/remote_model.h"

#include "api/device/findings.h"
#include "api/device/strip.h"
#include "support/platform/own_files.h"

namespace hexport::api {
namespace {

qnn::NpuTraits needs_of(const BundleFile& file) {
  qnn::NpuTraits needs;
  for (const stored::Callee* callee : *file->callees()) {
    const stored::NpuGraph* graph = callee->npu();
    if (graph != nullptr)
      needs = {graph->soc_model(), graph->arch(), std::max(needs.vtcm_megabytes, graph->vtcm_megabytes())};
  }
  return needs;
}

}  // namespace

RemoteModel::RemoteModel(device::Device& device, const BundleFile& file, const SessionOptions& options,
                         const RemoteInputs& inputs)
    : device_(device) {
  if (file.uses_npu()) {
    const qnn::NpuTraits needs = needs_of(file);
    const device::Probe found = device::probe(device);
    require_npu(found, needs, file.name(), device.name());
    device.use_libraries(needs.arch);
  }
  const Bytes given = map_file(options.bundle);
  const Bytes model = Bundle::has_magic(given.span()) ? device::strip(file) : given;
  path_ = device.use_model({options.bundle.filename(), model});
  arguments_ = {"run", path_};

  device.workspace().put(inputs.files);
  for (size_t index = 0; index < inputs.arguments.size(); ++index) {
    sources_[arguments_.emplace_back(inputs.arguments[index])] = inputs.sources[index];
  }
  send_extensions(options.extensions);
}

void RemoteModel::send_extensions(const Extensions& extensions) {
  std::vector<device::Parcel> files;
  for (const Path& plugin : extensions.plugins) {
    files.push_back({fmt::format("plugins/{}/{}", files.size(), plugin.filename().string()), map_file(plugin)});
    arguments_.push_back("--plugin=" + files.back().name);
  }
  for (const auto& [library, provider, target] : extensions.op_packages) {
    files.push_back({Path(library).filename(), map_file(library)});
    arguments_.push_back(fmt::format("--op-package={}:{}:{}", files.back().name, provider, target));
  }
  device_.workspace().put(files);
}

Json RemoteModel::run(const std::vector<std::string>& flags, const Path& output) {
  const std::string folder = fmt::format("out{}", runs_++);
  std::vector<std::string> arguments = arguments_;
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  arguments.insert(arguments.end(), {"-o", folder});
  Json answer = device_.ask(arguments);

  answer["files"] = Json::array();
  for (const Path& file : device_.workspace().fetch(folder, output)) {
    sign_file(output / file);  // As the runner did there.
    answer["files"].push_back(output / file);
  }
  for (Json& result : answer.at("results")) use_host_paths(result, folder, output);
  return answer;
}

void RemoteModel::use_host_paths(Json& result, const std::string& folder, const Path& output) const {
  const auto move = [&](Json& path) { path = output / path.get<Path>().lexically_relative(folder); };
  for (Json& path : result.at("outputs")) move(path);
  for (const char* key : {"mask", "depth", "picture"}) {
    if (result.contains(key)) move(result[key]);
  }
  if (const auto source = sources_.find(result.at("input")); source != sources_.end()) result["input"] = source->second;
}

}  // namespace hexport::api
