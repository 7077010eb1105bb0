#pragma once

#include "api/answers/answer.h"
#include "runtime/generation/language_session.h"
#include "runtime/generation/profile.h"

namespace hexport::api {

/// Shows replies as they come, and keeps them for the answer and the profile.
class Transcript {
 public:
  /// If `quiet`, replies are only kept. All else is borrowed.
  Transcript(LanguageSession& session, bool quiet, Profile& profile, Reporter& reporter)
      : session_(session), model_(session.model()), quiet_(quiet), profile_(profile), reporter_(reporter) {}

  Generator::OnText on_text() const {
    return [this](std::string_view text) { return show(text), true; };
  }

  /// Returns whether there is room for another turn.
  bool add(const Reply& reply);

  /// The replies from here on have this adapter; with an empty name, none.
  void add_switch(const std::string& adapter, float scale, double milliseconds);

  /// Tells of the last reply, and of all under "turns".
  Answer answer() const;

 private:
  void show(std::string_view text) const;
  void note_rates(const Reply& reply) const;
  void refuse(const Reply& reply);

  LanguageSession& session_;
  const LoadedModel& model_;
  bool quiet_;
  Profile& profile_;
  Reporter& reporter_;
  Json turns_ = Json::array();
  Json adapter_;
  std::optional<std::string> error_;
};

}  // namespace hexport::api
