#include "models/import/hub_onnx.h"

#include "models/fetch/hub.h"
#include "models/import/onnx/summary.h"

namespace hexport {

std::optional<Path> fetch_onnx(const std::string& model, Reporter& reporter) {
  const size_t end = model.find('/', model.find('/') + 1);
  const std::string id = model.substr(0, end), named = end == std::string::npos ? "" : model.substr(end + 1);
  if (!is_hub_id(id) || is_present(model) ||
      (named.empty() ? extension_of(id) == ".onnx" : extension_of(named) != ".onnx"))
    return std::nullopt;
  if (!named.empty() && is_present(*Path(model).begin())) return std::nullopt;  // It is a path, with a mistake in it.

  HubRepository hub(id, reporter);
  for (const std::string& file :
       named.empty() ? std::vector<std::string>{"onnx/model.onnx", "model.onnx"} : std::vector{named}) {
    std::optional<Path> path = named.empty() ? hub.find(file) : hub.get(file);
    if (!path) continue;
    for (const std::string& data : describe_onnx(*path).external_files) hub.get(Path(file).replace_filename(data));
    return path;
  }
  return std::nullopt;
}

}  // namespace hexport
