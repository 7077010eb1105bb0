#pragma once

#include <optional>

#include "api/device/parcel.h"
#include "api/device/shell.h"
#include "support/common/reporter.h"
#include "support/platform/file.h"

namespace hexport::device {

/// hexport's folder on a device, and within it a job's own, which goes when the connection does. Any number of jobs
/// may share the device. workspace.sh is the other half.
class Workspace {
 public:
  struct Transfer {
    std::string name;
    uint64_t bytes = 0;
  };

  struct Outcome {
    int status = 0;  ///< As a shell gives it: above 128 for a signal.
    std::string output;
    std::string errors;
  };

  Workspace(Shell& shell, std::string root, Reporter& reporter);

  const std::string& root() const { return root_; }

  /// Nothing if `df` cannot tell, as BusyBox's cannot in a chroot.
  std::optional<uint64_t> free_bytes();

  /// Sends the files that the device lacks, or has damaged. Returns the kit's folder there.
  std::string install(const Kit& kit);

  /// Sends files into the job's folder.
  void put(const std::vector<Parcel>& files);

  /// All that has been sent.
  const std::vector<Transfer>& sent() const { return sent_; }

  /// Runs a command in the job's folder, reading the file `input`. It is killed if the connection ends first.
  Outcome run(const std::vector<std::string>& command, const std::string& input);

  /// Copies the files in and below one of the job's folders. Returns their paths within it.
  std::vector<Path> fetch(const std::string& folder, const Path& destination);

  /// The last lines that FastRPC logged, as far as this user may read them. It often tells a cause only there.
  std::string fastrpc_log();

 private:
  struct Upload {
    const Parcel* parcel;
    std::string path;
    std::string checksum;
  };

  void make_room(uint64_t bytes);
  Shell::Reply receive(ByteSpan bytes, const std::function<void(size_t)>& sent);
  void upload(std::string_view what, const std::vector<Upload>& uploads);
  std::string read(const std::string& path);

  Shell& shell_;
  std::string root_;
  Reporter& reporter_;
  std::vector<Transfer> sent_;
};

}  // namespace hexport::device
