#pragma once

#include <string>

namespace hexport::qnn {

/// A built QNN op package: the user's own kernels for the NPU.
struct OpPackage {
  std::string library;
  std::string provider;  ///< The symbol that gives its interface.
  std::string target;    ///< "CPU" for a library that the host's compiler loads, "HTP" for one built for Hexagon.

  void fields(auto&& visit) { visit(library, provider, target); }
};

/// Reads LIBRARY:PROVIDER[:TARGET]. The target defaults to the one that runs graphs here. Throws UsageError.
OpPackage parse_op_package(const std::string& text);

/// An operator that a registered package provides.
struct PackagedOp {
  std::string package;
  std::string type;

  void fields(auto&& visit) { visit(package, type); }
};

}  // namespace hexport::qnn
