#include "runtime/qnn/channel.h"

#include <sys/socket.h>

namespace hexport::qnn {
namespace {

template <class Byte, class Transfer>
void transfer_all(Span<Byte> bytes, const Transfer& transfer) {
  while (!bytes.empty()) {
    const ssize_t size = transfer(bytes);
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) throw Channel::Closed();
    bytes = bytes.subspan(size);
  }
}

}  // namespace

void Channel::write(ByteSpan bytes) {
  transfer_all(bytes, [&](ByteSpan rest) { return ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL); });
}

void Channel::read(Span<std::byte> bytes) {
  transfer_all(bytes, [&](Span<std::byte> rest) { return ::recv(socket_.get(), rest.data(), rest.size(), 0); });
}

}  // namespace hexport::qnn
