#include "api/device/workspace.h"

#include <algorithm>
#include <sstream>

#include "models/fetch/digests.h"
#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::device {
namespace {

constexpr std::string_view kScript =
#include <workspace_script.inc>
    ;

constexpr int kKitsKept = 8;             // The runner, the libraries, and half a dozen models to switch between.
constexpr size_t kKitNameDigits = 16;    // Enough to tell kits apart; each file is checked by its whole SHA-1.
constexpr size_t kMostAtOnce = 1 << 30;  // Android's shell counts in 32 bits.
constexpr size_t kFilesWorthABar = 100;  // Fewer are fetched in moments.

}  // namespace

Workspace::Workspace(Shell& shell, std::string root, Reporter& reporter)
    : shell_(shell), root_(std::move(root)), reporter_(reporter) {
  const Shell::Reply entered = shell_.attempt(fmt::format("{}\nenter {}", kScript, shell_word(root_)));
  if (entered.status == 0) return;
  fail("cannot work in {} on {}: {}\n  it needs a writable home with free space, and the tools of BusyBox or better",
       root_, shell_.name(), indented(entered.output));
}

std::optional<uint64_t> Workspace::free_bytes() {
  uint64_t kibibytes = 0;
  if (!(std::istringstream(shell_.run("measure the free space", "free_space")) >> kibibytes)) return std::nullopt;
  return kibibytes * 1024;
}

std::string Workspace::install(const Kit& kit) {
  std::vector<Upload> uploads;
  std::string manifest;
  for (const Parcel& file : kit.files) {
    uploads.push_back({&file, file.name, sha1_of(file.content.span())});
    manifest += uploads.back().checksum + file.name;
  }
  const std::string name = kit.name + "-" + sha1_of(bytes_of(manifest)).substr(0, kKitNameDigits);
  std::string folder = root_ + "/kits/" + name;
  shell_.run("make a folder", "use_kit " + name);
  for (Upload& each : uploads) each.path = folder + "/" + each.path;
  std::erase_if(uploads, [&](const Upload& each) {
    return shell_.attempt(fmt::format("matches {} {}", shell_word(each.path), each.checksum)).status == 0;
  });
  upload(kit.name, uploads);
  return folder;
}

void Workspace::put(const std::vector<Parcel>& files) {
  const auto into_job = [](const Parcel& file) {
    return Upload{&file, "./" + file.name, sha1_of(file.content.span())};
  };
  upload("inputs", collect(files, into_job));
}

void Workspace::make_room(uint64_t bytes) {
  uint64_t room = 0;
  for (const int kept : {kKitsKept, 0}) {
    shell_.run("remove old files", fmt::format("tidy {}", kept));
    room = free_bytes().value_or(bytes);  // Unknown room is tried: a write that fails does no harm.
    if (room >= bytes) return;
  }
  fail("{} is full: {} has {} free, and {} are to be sent\n  free some space there", shell_.name(), root_,
       format_size(room), format_size(bytes));
}

Shell::Reply Workspace::receive(ByteSpan bytes, const std::function<void(size_t)>& sent) {
  Shell::Reply reply = shell_.attempt("cat </dev/null >upload");
  for (size_t done = 0; done < bytes.size() && reply.status == 0; done += kMostAtOnce) {
    const ByteSpan part = bytes.subspan(done, std::min(kMostAtOnce, bytes.size() - done));
    reply = shell_.feed(fmt::format("receive {}", done + part.size()), part, sent);
  }
  return reply;
}

void Workspace::upload(std::string_view what, const std::vector<Upload>& uploads) {
  if (uploads.empty()) return;
  uint64_t total = 0, done = 0;
  for (const Upload& each : uploads) total += each.parcel->content.size();
  make_room(total);
  const std::string job = fmt::format("sending the {}", what);
  const auto sent = [&](size_t bytes) { reporter_.progress(job, done += bytes, total, Reporter::Unit::kBytes); };
  for (const auto& [parcel, path, checksum] : uploads) {
    Shell::Reply reply = receive(parcel->content.span(), sent);
    if (reply.status == 0) {
      reply =
          shell_.attempt(fmt::format("accept {} {} {}", shell_word(path), checksum, parcel->executable ? 755 : 644));
    }
    const std::string name = Path(parcel->name).filename();
    if (reply.status != 0) {
      fail("cannot send {} to {}: {}\n  check the free space in {}, and try again", name, shell_.name(),
           indented(reply.output), root_);
    }
    sent_.push_back({name, parcel->content.size()});
  }
}

Workspace::Outcome Workspace::run(const std::vector<std::string>& command, const std::string& input) {
  std::string script = "supervise " + shell_word(input);
  for (const std::string& word : command) script += " " + shell_word(word);
  const int status = shell_.attempt(script).status;
  return {status, read("stdout"), read("stderr")};
}

std::string Workspace::fastrpc_log() { return shell_.attempt("fastrpc_log").output; }

std::string Workspace::read(const std::string& path) { return shell_.run("read " + path, "cat " + shell_word(path)); }

std::vector<Path> Workspace::fetch(const std::string& folder, const Path& destination) {
  std::istringstream listing(
      shell_.run("list the outputs", fmt::format("find {} -type f -print0", shell_word(folder))));
  std::vector<Path> files;
  for (std::string path; std::getline(listing, path, '\0');) {
    const Path& file = files.emplace_back(Path(path).lexically_normal().lexically_relative(folder));
    if (file.empty() || *file.begin() == "..") fail("{} lists {} among the outputs", shell_.name(), path);
  }
  std::ranges::sort(files);
  for (size_t done = 0; const Path& file : files) {
    make_folder((destination / file).parent_path());
    write_file(destination / file, bytes_of(read(folder / file)));
    if (files.size() >= kFilesWorthABar)
      reporter_.progress("fetching the outputs", ++done, files.size(), Reporter::Unit::kItems);
  }
  return files;
}

}  // namespace hexport::device
