#include "compiler/pipeline/decoder/checkpoints.h"

#include <fmt/format.h>

#include <chrono>

#include "core/executor/container.h"
#include "support/common/cancel.h"
#include "support/common/failure.h"
#include "support/platform/environment.h"

namespace hexport {
namespace {

namespace fs = std::filesystem;

std::string file_name_for(std::string_view text) { return fmt::format("{:016x}", checksum(bytes_of(text))); }

void remove_stale_jobs(const Path& all) {
  const auto week_ago = fs::file_time_type::clock::now() - std::chrono::weeks(1);
  std::error_code ignored;
  for (const fs::directory_entry& job : fs::directory_iterator(all, ignored)) {
    if (job.last_write_time(ignored) < week_ago) remove_all(job.path(), ignored);
  }
}

}  // namespace

uint64_t fingerprint_of(Span<const Graph> graphs) {
  std::string text;
  for (const Graph& graph : graphs) {
    text += to_string(graph);
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph[id];
      text += fmt::format("{} {} {}\n", checksum(node.stored.bytes().span()),
                          checksum(std::as_bytes(std::span(node.encoding.scales))), node.encoding.zero_point);
    }
    drop_mapped_pages();
  }
  return checksum(bytes_of(text));
}

Checkpoints::Checkpoints(std::string_view job, Path beside) : beside_(std::move(beside)), cancelled_(cancel_token()) {
  try {
    folder_ =
        user_cache_folder() / "hexport" / "unfinished" / file_name_for(fmt::format("{} {}", HEXPORT_VERSION, job));
    remove_stale_jobs(folder_.parent_path());
    make_folder(folder_);
    std::error_code ignored;
    permissions(folder_, fs::perms::owner_all, ignored);  // What is in it comes from the user's text.
  } catch (const Failure&) {
    folder_.clear();
  }
}

Checkpoints::~Checkpoints() {
  std::error_code ignored;
  if (!folder_.empty() && !cancelled_.stop_requested()) remove_all(folder_, ignored);
}

std::optional<Bytes> Checkpoints::find(std::string_view what) const try {
  return folder_.empty() ? std::nullopt : std::optional(map_file(folder_ / file_name_for(what)));
} catch (const Failure&) {
  return std::nullopt;
}

Bytes Checkpoints::keep(std::string_view what, const std::function<void(OutputFile&)>& write) const {
  const auto write_to = [&](const Path& path, bool lasts) {
    OutputFile file(path);
    write(file);
    if (lasts) file.commit();
    return file.contents();
  };
  try {
    if (!folder_.empty()) return write_to(folder_ / file_name_for(what), true);
  } catch (const Failure&) {  // The cache is full, or a twin of this job has finished and removed the folder.
    stop_if_cancelled();
  }
  return write_to(beside_, false);
}

void Checkpoints::forget(std::string_view what) const {
  std::error_code ignored;
  if (!folder_.empty()) remove(folder_ / file_name_for(what), ignored);
}

}  // namespace hexport
