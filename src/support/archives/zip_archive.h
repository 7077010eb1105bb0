#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/common/bytes.h"

struct zip;

namespace hexport {

class ZipArchive {
 public:
  struct Entry {
    std::string name;
    uint64_t index = 0;
    uint64_t size = 0;  ///< Unpacked.
  };

  /// `source` is what errors call the archive.
  ZipArchive(Bytes file, std::string source);

  /// The files, without the folders. Their names are the archive's word: check one before it becomes a path.
  const std::vector<Entry>& entries() const { return entries_; }

  /// Unpacks into aligned memory, and verifies the checksum.
  Bytes read(const Entry& entry) const;

 private:
  Bytes file_;
  std::string source_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::vector<Entry> entries_;
};

}  // namespace hexport
