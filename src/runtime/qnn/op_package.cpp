#include "runtime/qnn/op_package.h"

#include "runtime/qnn/sdk.h"
#include "support/common/failure.h"

namespace hexport::qnn {

OpPackage parse_op_package(const std::string& text) {
  // From the right, as a path may hold colons.
  std::string rest = text;
  const auto take_last = [&] {
    const size_t colon = rest.rfind(':');
    if (colon == std::string::npos) return std::string();
    std::string last = rest.substr(colon + 1);
    rest.resize(colon);
    return last;
  };
  std::string provider = take_last(), target = kEmulated ? "CPU" : "HTP";
  if (provider == "CPU" || provider == "HTP") target = std::exchange(provider, take_last());
  if (rest.empty() || provider.empty()) {
    throw UsageError(
        fmt::format("--op-package takes LIB.so:ProviderSymbol, and then perhaps :CPU or :HTP: not '{}'", text));
  }
  // The Hexagon loader looks a name up on ADSP_LIBRARY_PATH. The host's must not search for it.
  return {target == "HTP" ? rest : std::filesystem::absolute(rest).string(), provider, target};
}

}  // namespace hexport::qnn
