#include "support/http/socket.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <array>
#include <cstring>
#include <memory>
#include <thread>

#include "support/common/failure.h"

namespace hexport::http {
namespace {

struct Address {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }

  std::pair<std::string, std::string> host_and_port() {
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    ::getnameinfo(get(), size, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
    return {host.data(), port.data()};
  }
};

void switch_on(const Descriptor& socket, int level, int option) {
  const int on = 1;
  ::setsockopt(socket.get(), level, option, &on, sizeof on);
}

}  // namespace

size_t Socket::move_bytes(short readiness, const auto& attempt) {
  while (true) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline_ - std::chrono::steady_clock::now()).count();
    if (left <= 0) throw Lost();
    const ssize_t count = attempt();
    if (count > 0) return count;
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) throw Lost();
    pollfd watched{descriptor_.get(), readiness};
    ::poll(&watched, 1, static_cast<int>(left));
  }
}

size_t Socket::receive(Span<char> into) {
  return move_bytes(POLLIN, [&] { return ::recv(descriptor_.get(), into.data(), into.size(), 0); });
}

size_t Socket::send(Span<const char> bytes) {
  return move_bytes(POLLOUT, [&] { return ::send(descriptor_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); });
}

bool Socket::has_hung_up() const {
  pollfd watched{descriptor_.get(), POLLRDHUP};
  return ::poll(&watched, 1, 0) > 0;
}

void Socket::linger() try {
  ::shutdown(descriptor_.get(), SHUT_WR);
  allow(std::chrono::seconds(2));
  for (std::array<char, 1 << 14> dropped{};;) receive(dropped);
} catch (const Lost&) {
  return;
}

Listener::Listener(const std::string& host, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (kind_of_host(host) == HostKind::kName || ::getaddrinfo(host == "localhost" ? "127.0.0.1" : host.c_str(),
                                                             std::to_string(port).c_str(), &hints, &found) != 0)
    throw UsageError(fmt::format("'{}' is no IP address", host));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  descriptor_ = Descriptor(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (descriptor_) switch_on(descriptor_, SOL_SOCKET, SO_REUSEADDR);
  if (!descriptor_ || ::bind(descriptor_.get(), found->ai_addr, found->ai_addrlen) != 0)
    fail("cannot listen on port {} of {}: {}", port, host, std::strerror(errno));
}

std::string Listener::url() const {
  Address own;
  ::getsockname(descriptor_.get(), own.get(), &own.size);
  const auto [host, port] = own.host_and_port();
  return own.storage.ss_family == AF_INET6 ? fmt::format("http://[{}]:{}", host, port)
                                           : fmt::format("http://{}:{}", host, port);
}

void Listener::listen() const {
  if (::listen(descriptor_.get(), SOMAXCONN) != 0) fail("cannot listen at {}: {}", url(), std::strerror(errno));
}

Socket Listener::accept() const {
  while (true) {
    Address peer;
    if (Descriptor client(::accept4(descriptor_.get(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC)); client) {
      switch_on(client, IPPROTO_TCP, TCP_NODELAY);
      return {std::move(client), peer.host_and_port().first};
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));  // Such as for a descriptor to come free.
  }
}

HostKind kind_of_host(const std::string& host) {
  if (in_addr address{}; ::inet_pton(AF_INET, host.c_str(), &address) == 1)
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ? HostKind::kLoopback : HostKind::kAddress;
  if (in6_addr address{}; ::inet_pton(AF_INET6, host.c_str(), &address) == 1)
    return IN6_IS_ADDR_LOOPBACK(&address) ? HostKind::kLoopback : HostKind::kAddress;
  return host == "localhost" ? HostKind::kLoopback : HostKind::kName;
}

}  // namespace hexport::http
