#pragma once

#include "base/isa.h"

namespace hexport {

struct Kernels {
  Isa isa;
};

const Kernels& kernels_for(Isa isa);

}  // namespace hexport
