#pragma once

#include <filesystem>
#include <vector>

#include "support/common/bytes.h"
#include "support/platform/descriptor.h"

namespace hexport {

using Path = std::filesystem::path;

/// With its dot, and in lower case.
std::string extension_of(const Path& path);

// Both follow links. What cannot be reached does not count.
bool is_present(const Path& path);
bool is_file(const Path& path);

/// Maps a whole file for reading.
Bytes map_file(const Path& path);

/// What has been read of mapped files counts as this process's memory until this is called. They stay readable.
void drop_mapped_pages();

/// A file that appears whole or not at all. Until `commit`, whatever is at the path stays as it is, and neither an
/// error nor a kill leaves anything behind. Opening it early finds a bad path before a long job, not after.
class OutputFile {
 public:
  explicit OutputFile(Path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(ByteSpan bytes);
  void commit();
  uint64_t size() const { return size_; }

  /// What has been written so far, mapped, so that it can be tried before it is committed.
  Bytes contents() const;

 private:
  [[noreturn]] void fail_with_errno() const;

  Path path_;
  Path staging_;
  Descriptor file_;
  bool staged_ = false;  // Whether a file exists at `staging_`.
  uint64_t size_ = 0;
};

void write_file(const Path& path, ByteSpan bytes);

/// A copy that takes no memory until it is read. It lies in a file with no name, in the folder of `beside`.
Bytes kept_on_disk(ByteSpan bytes, const Path& beside = std::filesystem::temp_directory_path() / "hexport-scratch");

/// Fails if `output` is a file that the job reads, or one in a folder that it reads and of no kind that hexport makes.
void refuse_to_overwrite(const Path& output, const std::vector<Path>& inputs);

/// Creates a folder and its parents, where they are missing.
void make_folder(const Path& path);

/// A new, empty folder that is removed with this object.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const Path& parent = std::filesystem::temp_directory_path());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace hexport
