#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "support/platform/descriptor.h"

namespace hexport {

/// A child process, started without a shell. One that has not been waited for is killed with this object.
class Process {
 public:
  struct Redirect {
    int ours;
    int childs;
  };

  struct Exit {
    int code = 0;
    int signal = 0;

    bool succeeded() const { return code == 0 && signal == 0; }

    /// "exit code 3", "Segmentation fault".
    std::string describe() const;
  };

  /// `command[0]` is looked for on the PATH unless it holds a slash. Redirects are made in order.
  explicit Process(const std::vector<std::string>& command, const std::vector<Redirect>& redirects = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  Exit wait();

 private:
  pid_t pid_ = -1;
  Exit exit_;
  std::optional<std::stop_callback<std::function<void()>>> on_cancel_;
};

struct Finished {
  Process::Exit exit;
  std::string output;  ///< Standard output and standard error, interleaved.
};

Finished run_to_end(const std::vector<std::string>& command);

}  // namespace hexport
