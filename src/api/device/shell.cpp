#include "api/device/shell.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "support/common/failure.h"
#include "support/platform/entropy.h"

namespace hexport::device {
namespace {

constexpr size_t kStepBytes = 1 << 18;   // Often enough for a progress bar on a slow link.
constexpr size_t kMostComplaint = 2000;  // Room for ssh's warning of a changed host key.

std::string random_marker() {
  return fmt::format("hexport-{:016x}{:016x}", unforeseeable_number(), unforeseeable_number());
}

std::string last_words(const Descriptor& file) {
  std::string text(kMostComplaint, '\0');
  const off_t start = std::max<off_t>(::lseek(file.get(), 0, SEEK_END) - std::ssize(text), 0);
  text.resize(std::max<ssize_t>(::pread(file.get(), text.data(), text.size(), start), 0));
  return text;
}

}  // namespace

std::string indented(std::string_view output) {
  std::string text;
  for (const char c : output.substr(0, output.find_last_not_of("\r\n") + 1)) {
    if (c == '\r' || (c == ' ' && text.ends_with("\n  "))) continue;
    text += c == '\n' ? std::string_view("\n  ") : std::string_view(&c, 1);
  }
  return text;
}

Shell::Shell(Address address) : address_(std::move(address)), marker_(random_marker()) {
  connect();
  attempt(":");  // Passes over whatever the login printed.
  connected_ = true;
}

Shell::~Shell() {
  socket_ = Descriptor();
  process_->wait();
}

void Shell::connect() {
  int ends[2];
  complaints_ = Descriptor(::memfd_create("complaints", MFD_CLOEXEC));
  if (!complaints_ || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    fail("cannot reach {}: {}", name(), std::strerror(errno));
  }
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  const std::vector<Process::Redirect> redirects = {
      {theirs.get(), STDIN_FILENO}, {theirs.get(), STDOUT_FILENO}, {complaints_.get(), STDERR_FILENO}};
  try {
    process_.emplace(address_.command, redirects);
  } catch (const Failure& cause) {
    fail("cannot reach {}: {}\n  {}", name(), cause.what(), address_.remedy);
  }
}

Shell::Reply Shell::attempt(std::string_view script) {
  start(script);
  return finish();
}

std::string Shell::run(std::string_view purpose, std::string_view script) {
  Reply reply = attempt(script);
  if (reply.status != 0) fail("cannot {} on {}: {}", purpose, name(), indented(reply.output));
  return std::move(reply.output);
}

// The bytes share the shell's input, and it must never read them as commands. So they wait until it has read the whole
// script, and after a failure it swallows whatever comes, and ends.
Shell::Reply Shell::feed(std::string_view script, ByteSpan bytes, const std::function<void(size_t)>& sent) {
  start(fmt::format("echo {0}; {1} || {{ echo \"{0} 1\"; cat >/dev/null; exit 1; }}", marker_, script));
  receive_until(marker_ + "\n");
  while (!bytes.empty()) {
    const ByteSpan step = bytes.first(std::min(bytes.size(), kStepBytes));
    send(step);
    sent(step.size());
    bytes = bytes.subspan(step.size());
  }
  Reply reply = finish();
  if (reply.status != 0) ::shutdown(socket_.get(), SHUT_WR);
  return reply;
}

// One compound command, of which the shell runs nothing until it has all: half a script does no harm.
void Shell::start(std::string_view script) {
  send(bytes_of(fmt::format("{{ {{ {}\n}} 2>&1; echo \"{} $?\"; }}\n", script, marker_)));
}

Shell::Reply Shell::finish() {
  std::string output = receive_until(marker_ + " ");
  return {std::stoi(receive_until("\n")), std::move(output)};
}

void Shell::send(ByteSpan bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) fail_as_lost();
    if (sent > 0) bytes = bytes.subspan(sent);
  }
}

std::string Shell::receive_until(std::string_view end) {
  size_t found = received_.find(end);
  while (found == std::string::npos) {
    const size_t before = received_.size();
    received_.resize(before + kStepBytes);
    const ssize_t size = ::read(socket_.get(), received_.data() + before, kStepBytes);
    const bool has_ended = size == 0 || (size < 0 && errno != EINTR);
    received_.resize(before + std::max<ssize_t>(size, 0));
    if (has_ended) fail_as_lost();
    found = received_.find(end, before - std::min(before, end.size()));
  }
  std::string text = std::exchange(received_, received_.substr(found + end.size()));
  text.resize(found);
  return text;
}

void Shell::fail_as_lost() {
  // A shell that ends has often said why, in what was to be its reply.
  char unread[kMostComplaint];
  received_.append(unread, std::max<ssize_t>(::recv(socket_.get(), unread, sizeof unread, MSG_DONTWAIT), 0));
  const std::string said = received_.substr(0, std::min(received_.find(marker_), kMostComplaint));
  const bool is_text = std::ranges::all_of(said, [](unsigned char c) { return c >= ' ' || std::isspace(c) != 0; });
  socket_ = Descriptor();
  const Process::Exit exit = process_->wait();
  std::string cause = indented((is_text ? said : "") + last_words(complaints_));
  if (cause.empty()) cause = fmt::format("{} ended ({})", address_.command[0], exit.describe());
  if (!connected_) fail("cannot reach {}: {}\n  {}", name(), cause, address_.remedy_for(cause));
  fail("the connection to {} was lost: {}\n  try again: the files that arrived whole are not sent again", name(),
       cause);
}

}  // namespace hexport::device
