#pragma once

#include "api/c/arguments.h"
#include "runtime/generation/language_session.h"

namespace hexport::capi {

/// A language session in the header's terms, with what the caller's pointers refer to.
class BoundChat {
 public:
  BoundChat(BundleFile file, const LoadOptions& options);

  const HexportChatInfo& info() const { return info_; }

  void start(const HexportChatOptions& options);
  const HexportReply& generate(const HexportMessage& given);

  /// Returns a warning, or null.
  const char* attach_lora(const std::string& name, const Path& folder);

  /// With null, none.
  void use_lora(const char* name, float scale);

 private:
  struct Warnings final : Reporter {
    void warn(std::string_view message) override { latest = message; }
    std::string latest;
  };

  Reply reply_to(const HexportMessage& given);
  HexportReply describe_reply();

  BundleFile file_;
  Warnings warnings_;
  LanguageSession session_;
  Reply reply_;

  // The header's view of all that.
  HexportChatOptions defaults_;
  HexportChatInfo info_{};
  std::vector<HexportToolCall> calls_;
  std::vector<HexportTokenScore> scores_;
  HexportReply described_reply_{};
};

}  // namespace hexport::capi
