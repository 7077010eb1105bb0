#pragma once

#include <string>

#include "qnn/abi.h"

namespace hexport::qnn {

/// An error code in words, and the number for searching by.
std::string explain(abi::Code code);

}  // namespace hexport::qnn
