#pragma once

#include <chrono>
#include <string>

#include "core/base/span.h"
#include "support/platform/descriptor.h"

namespace hexport::http {

/// A client's connection. Nothing waits beyond its deadline.
class Socket {
 public:
  /// What is thrown once the client has gone, or has been too slow.
  struct Lost : std::exception {};

  Socket(Descriptor descriptor, std::string peer) : descriptor_(std::move(descriptor)), peer_(std::move(peer)) {}

  /// The client's address, without its port.
  const std::string& peer() const { return peer_; }

  /// Sets the deadline.
  void allow(std::chrono::seconds time) { deadline_ = std::chrono::steady_clock::now() + time; }

  /// Each moves some bytes, and returns how many.
  size_t receive(Span<char> into);
  size_t send(Span<const char> bytes);

  bool has_hung_up() const;

  /// Ends the sending, and drops what the client still sends. Closing at once might lose it the last answer.
  void linger();

 private:
  size_t move_bytes(short readiness, const auto& attempt);

  Descriptor descriptor_;
  std::string peer_;
  std::chrono::steady_clock::time_point deadline_;
};

/// A TCP port. It is bound at once, and takes connections from `listen` on.
class Listener {
 public:
  /// `host` is an IP address, or "localhost". With port 0, the system picks one.
  Listener(const std::string& host, int port);

  /// "http://127.0.0.1:8080".
  std::string url() const;

  void listen() const;
  Socket accept() const;

 private:
  Descriptor descriptor_;
};

enum class HostKind : uint8_t { kLoopback, kAddress, kName };

/// "localhost" counts as the loopback address.
HostKind kind_of_host(const std::string& host);

}  // namespace hexport::http
