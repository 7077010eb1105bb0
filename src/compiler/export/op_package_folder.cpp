#include "compiler/export/op_package_folder.h"

#include "compiler/export/op_def_xml.h"
#include "compiler/export/plugin_source.h"
#include "support/platform/new_folder.h"

namespace hexport {
namespace {

constexpr const char* kPluginHeader =
#include <plugin_header.inc>
    ;

constexpr const char* kPluginBuild = R"(cmake_minimum_required(VERSION 3.16)
project(plugin LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_library(plugin MODULE plugin.c)
set_target_properties(plugin PROPERTIES PREFIX "" C_STANDARD 99 C_VISIBILITY_PRESET hidden)
target_include_directories(plugin PRIVATE .)
target_link_libraries(plugin PRIVATE m)
)";

constexpr const char* kPackageReadme = R"(# {0}

The operators of a model that hexport lacks.

## On the CPU: `cpu/`

Write the arithmetic into `cpu/plugin.c`. Every target needs this plug-in, since calibration runs the model on the CPU.

    cmake -S cpu -B cpu/build && cmake --build cpu/build
    hexport compile MODEL --target iq-9075 --calibrate DATA --plugin cpu/build/plugin.so --allow-cpu-fallback -o m.hxp
    hexport run m.hxp INPUT --plugin cpu/build/plugin.so -o out

## On the NPU: `qnn/`

This keeps the graph in one piece. It takes Qualcomm's QAIRT SDK and the Hexagon SDK, which hexport does not install.

    qnn-op-package-generator --config_path qnn/{0}.xml --output_path qnn

Write the kernels into `qnn/{0}/src/ops`, and build the package for x86-64 and for your chip's Hexagon
version. Then, in place of `--allow-cpu-fallback`, give `compile` the first library, and `run` on a board the second:

    --op-package libQnn{0}.so:{0}InterfaceProvider
)";

}  // namespace

std::vector<Path> write_op_package(const std::vector<OperatorSummary>& operators, const Path& folder) {
  const std::string package = operators.front().identifier + "OpPackage";
  const std::pair<Path, std::string> files[] = {{"README.md", fmt::format(kPackageReadme, package)},
                                                {"cpu/CMakeLists.txt", kPluginBuild},
                                                {"cpu/hexport/plugin.h", kPluginHeader},
                                                {"cpu/plugin.c", plugin_source(operators)},
                                                {"qnn/" + package + ".xml", op_def_xml(package, operators)}};
  const NewFolder destination(folder);
  std::vector<Path> written;
  for (const auto& [path, text] : files) {
    destination.write(path, bytes_of(text));
    written.push_back(path);
  }
  destination.commit();
  return written;
}

}  // namespace hexport
