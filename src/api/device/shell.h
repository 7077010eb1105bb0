#pragma once

#include <functional>
#include <optional>

#include "api/device/address.h"
#include "support/common/bytes.h"
#include "support/common/text.h"
#include "support/platform/process.h"

namespace hexport::device {

/// One POSIX shell on a device, over one connection: a password is asked for once, and when the connection ends, in
/// whatever way, the shell's input ends too, which is its cue to clean up.
class Shell {
 public:
  struct Reply {
    int status = 0;
    std::string output;  ///< Standard output and standard error, interleaved.
  };

  /// Fails, with what ssh or adb said, if the device cannot be reached.
  explicit Shell(Address address);
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;
  ~Shell();

  const std::string& name() const { return address_.text; }

  /// Runs a script in the shell itself, so that its variables and functions stay. It may wait on standard input for
  /// the connection to end, but nothing is sent there.
  Reply attempt(std::string_view script);

  /// The same, but fails with "cannot `purpose` on the device" unless the script succeeds. Returns its output.
  std::string run(std::string_view purpose, std::string_view script);

  /// Runs a script that reads exactly these bytes from standard input. `sent` is told how many each step has sent. If
  /// it fails, there is no telling where it stopped, so the connection ends.
  Reply feed(std::string_view script, ByteSpan bytes, const std::function<void(size_t)>& sent);

 private:
  void connect();
  void start(std::string_view script);
  Reply finish();
  void send(ByteSpan bytes);
  std::string receive_until(std::string_view end);
  [[noreturn]] void fail_as_lost();

  Address address_;
  std::string marker_;  // Ends each reply. It is random, so that no file holds it.
  Descriptor socket_;
  Descriptor complaints_;  // The standard error of ssh or adb.
  std::optional<Process> process_;
  std::string received_;
  bool connected_ = false;
};

/// Without the line breaks at its end, and with the others indented, to stand in a message.
std::string indented(std::string_view output);

}  // namespace hexport::device
