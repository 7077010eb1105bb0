#pragma once

#include "api/run/device_sessions.h"
#include "api/server/fields.h"

namespace hexport::api {

/// A bundle that takes photos or texts, and answers in one run.
class ServedNetwork {
 public:
  using Load = std::function<std::unique_ptr<DeviceSessions>()>;

  /// Fails if it takes neither.
  explicit ServedNetwork(Load load);

  bool takes_texts() const { return bundle_->text() != nullptr; }
  bool takes_photos() const { return bundle_.signature(0).preprocessing.has_value(); }

  /// The response of /v1/embeddings.
  Json embed(Fields& request, const std::string& name);

  /// That of /v1/predictions, for a photo's file.
  Json predict(const Bytes& file, const PredictOptions& options, const std::string& name);

 private:
  std::vector<Tensor> run(uint32_t entry, const std::vector<Tensor>& inputs);

  Load load_;
  std::unique_ptr<DeviceSessions> sessions_;
  BundleFile bundle_;
  Predictor predictor_;
};

}  // namespace hexport::api
