#pragma once

#include <string>

#include "core/base/span.h"
#include "runtime/qnn/abi.h"

namespace hexport::qnn {

struct KnownError {
  uint16_t code;
  const char* meaning;
  const char* remedy;
};

/// Every error code of Qualcomm's library that we know of, in order.
Span<const KnownError> known_errors();

/// "QNN error 1002".
std::string error_name(abi::Code code);

/// An error code in words, the number for searching by, and on a second line the way out.
std::string explain(abi::Code code);

bool is_link_error(abi::Code code);

/// Whether the link to the NPU broke in a way that loading everything again may mend.
bool is_recoverable(abi::Code code);

}  // namespace hexport::qnn
