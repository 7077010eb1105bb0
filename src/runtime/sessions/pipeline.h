#pragma once

#include <stop_token>
#include <vector>

#include "support/common/tensor.h"
#include "support/platform/stopwatch.h"

namespace hexport {

/// One frame, or one batch of them, on its way through a pipeline. Each stage fills in its part.
struct Frame {
  size_t number = 0;
  Bytes pixels;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  Stopwatch since_arrival;
  double prepare_ms = 0;
  double infer_ms = 0;
};

/// What is done to each frame. Different stages run at the same time, on different frames.
class PipelineStages {
 public:
  /// One frame at a time, in order. False at the end of the input, and it must soon be so once `stop` is requested.
  virtual bool read(Frame& frame, const std::stop_token& stop) = 0;

  /// Several frames at a time.
  virtual void prepare(Frame& frame) const = 0;

  /// One frame at a time on each engine.
  virtual void infer(Frame& frame, size_t engine) = 0;

  /// One frame at a time, in order.
  virtual void write(const Frame& frame) = 0;

 protected:
  ~PipelineStages() = default;
};

/// Beside one frame for each engine, one is being prepared and one written. No more exist at a time.
inline constexpr size_t kFramesBesideEngines = 2;

/// Takes frames through the stages until the input ends, dealing them to the engines in turn. If a stage throws, the
/// frames before that one are still finished, and none after it is written.
void run_pipeline(PipelineStages& stages, size_t engines);

}  // namespace hexport
