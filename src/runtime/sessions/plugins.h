#pragma once

#include <hexport/plugin.h>

#include <optional>

#include "core/ops/op.h"
#include "support/common/custom_op.h"
#include "support/platform/file.h"

namespace hexport {

/// The operators of some plug-ins. Their libraries stay loaded, as they may have left threads or exit handlers behind.
class Plugins {
 public:
  explicit Plugins(const std::vector<Path>& files);

  /// Null if no plug-in has it.
  const HexportOperator* find(const CustomOp& op) const;

  /// The types of its outputs, if a plug-in has it. Fails if that refuses the node.
  std::optional<std::vector<Type>> infer(const CustomOp& op) const;

 private:
  void load(const Path& file);

  std::map<std::pair<std::string, std::string>, const HexportOperator*> operators_;
};

/// One node in the form that its plug-in takes, so that running it allocates nothing. One thread uses it at a time.
class PluginCall {
 public:
  PluginCall(const HexportOperator& code, CustomOp op);
  PluginCall(const PluginCall&) = delete;
  PluginCall& operator=(const PluginCall&) = delete;

  std::vector<Type> infer();
  void compute(Inputs inputs, Span<std::byte> results);

 private:
  void invoke(const char* (*function)(const HexportOpCall*));
  [[noreturn]] void refuse(std::string_view reason) const;

  const HexportOperator& code_;
  CustomOp op_;
  std::vector<size_t> offsets_;
  std::vector<std::vector<const char*>> strings_;
  std::vector<HexportOpAttribute> attributes_;
  std::vector<HexportOpTensor> inputs_;
  std::vector<HexportOpTensor> outputs_;
};

}  // namespace hexport
