#pragma once

#include "api/run/device_sessions.h"
#include "api/server/fields.h"

namespace hexport::api {

/// A bundle that takes photos or texts, and answers in one run.
class ServedNetwork {
 public:
  /// Fails if it takes neither.
  explicit ServedNetwork(std::unique_ptr<DeviceSessions> sessions);

  bool takes_texts() const { return sessions_->file()->text() != nullptr; }
  bool takes_photos() const { return sessions_->file().signature(0).preprocessing.has_value(); }

  /// The response of /v1/embeddings.
  Json embed(Fields& request, const std::string& name);

  /// That of /v1/predictions, for a photo's file.
  Json predict(const Bytes& file, const PredictOptions& options, const std::string& name);

 private:
  std::unique_ptr<DeviceSessions> sessions_;
  Predictor predictor_;
};

}  // namespace hexport::api
