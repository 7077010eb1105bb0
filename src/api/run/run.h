#pragma once

// The jobs that hexport and hexport-runner both have.

#include "api/run/device_sessions.h"
#include "runtime/sessions/predictor.h"
#include "runtime/sessions/result_files.h"
#include "tasks/vision/frame.h"

namespace hexport::api {

struct RunOptions {
  SessionOptions session;
  std::vector<Path> inputs;
  Path output;
  int runs = 0;  ///< Of the last input again, for timing.
  bool picture = false;
  bool save_inputs = false;
  PredictOptions predict;

  FrameFormat frames;     ///< On standard input, if they have a size.
  bool every_npu = true;  ///< Whether they all share the frames, since the user chose none.

  bool wants_json = false;

  bool streams() const { return frames.size.width > 0; }
  bool to_standard_output() const { return output == "-"; }
  ResultOptions results() const { return {save_inputs, picture, session.native.outputs}; }
};

struct BenchOptions {
  SessionOptions session;
  std::optional<int> runs;
  bool layers = false;
};

struct InspectOptions {
  Path file;
};

Answer run_files(DeviceSessions& sessions, const RunOptions& options, Reporter& reporter);
Answer run_stream(DeviceSessions& sessions, const RunOptions& options, Reporter& reporter);

template <class Sessions>
Answer run(const RunOptions& options, Reporter& reporter) {
  Sessions sessions(options.session);
  return options.streams() ? run_stream(sessions, options, reporter) : run_files(sessions, options, reporter);
}

Answer bench(const BenchOptions& options, Reporter& reporter);

/// The runner's alone: the facts about its device that `hexport doctor` and `hexport deploy` judge.
Answer probe();

}  // namespace hexport::api
