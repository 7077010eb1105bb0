#include "cli/sessions.h"

#include "platform/cpu.h"
#include "qnn/sdk.h"
#include "support/failure.h"
#include "support/text.h"

namespace hexport::cli {

std::vector<std::string> entry_names(const BundleFile& file) {
  std::vector<std::string> names;
  for (const stored::Entry* entry : *file->entries()) names.push_back(entry->name()->str());
  return names;
}

uint32_t entry_of_size(const BundleFile& file, ImageSize size) {
  const std::string wanted = fmt::format("{}x{}", size.width, size.height);
  const std::vector<std::string> names = entry_names(file);
  const auto found = std::ranges::find(names, wanted);
  if (found == names.end()) {
    fail("{} was compiled for {}\n  compile the model again with --size {}", file.name(), join(names), wanted);
  }
  return static_cast<uint32_t>(found - names.begin());
}

Sessions::Sessions(const SessionOptions& options)
    : file_(options.bundle),
      threads_(options.threads),
      extensions_(options.extensions),
      simulates_(options.backend == "sim") {
  const bool for_npu = !file_.npu_graphs(0).empty();
  if (options.backend != "auto" && (options.backend == "cpu") == for_npu) {
    fail("{} was compiled for {}, so it cannot run with --backend {}\n  compile the model again with --target {}",
         file_.name(), file_->target()->str(), options.backend, for_npu ? "cpu" : "iq-9075, or your chip");
  }
  if (options.size) chosen_ = entry_of_size(file_, *options.size);
}

uint32_t Sessions::entry_for(const InputFile& input) const { return chosen_ ? *chosen_ : input.best_entry(file_); }

Session& Sessions::operator[](uint32_t entry) {
  return sessions_.try_emplace(entry, file_, entry, threads_, extensions_).first->second;
}

std::vector<Tensor> Sessions::run(uint32_t entry, const std::vector<Tensor>& inputs) {
  if (!simulates_) return (*this)[entry].run(inputs);
  return simulations_.try_emplace(entry, file_, entry, threads_, extensions_.plugins).first->second.run(inputs);
}

std::string Sessions::describe_backend(Json& json) {
  if (simulates_) {
    json.update({{"backend", "sim"}, {"emulated", false}});
    return "hexport's simulator of the NPU";
  }
  const Session& session = sessions_.begin()->second;
  json["backend"] = session.uses_npu() ? "htp" : "cpu";
  json["emulated"] = session.uses_npu() && qnn::kEmulated;
  if (!session.uses_npu())
    json.update({{"cpu", cpu_name()}, {"isa", name_of(session.isa())}, {"threads", session.threads()}});
  return session.describe_backend();
}

}  // namespace hexport::cli
