#pragma once

#include <cstdint>

namespace hexport {

/// From the system. std::random_device would make the runner need a newer C library than Ubuntu 22.04 has.
uint64_t unforeseeable_number();

}  // namespace hexport
