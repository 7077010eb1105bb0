#include "support/platform/entropy.h"

#include <fcntl.h>
#include <unistd.h>

#include "support/common/failure.h"
#include "support/platform/descriptor.h"

namespace hexport {

uint64_t unforeseeable_number() {
  const Descriptor source(::open("/dev/urandom", O_RDONLY | O_CLOEXEC));
  uint64_t number = 0;
  if (::read(source.get(), &number, sizeof number) != sizeof number) fail("cannot read /dev/urandom");
  return number;
}

}  // namespace hexport
