#pragma once

// Each target gives its input to a parser, and uses whatever that accepts. A Failure is a clean refusal; a crash, a
// sanitizer's report or any other exception is a fault.

#include <string_view>

#include "support/common/failure.h"

namespace hexport::fuzz {

void try_bundle(std::string_view input);
void try_configs(std::string_view input);
void try_lists(std::string_view input);
void try_npy(std::string_view input);
void try_onnx(std::string_view input);
void try_requests(std::string_view input);
void try_safetensors(std::string_view input);
void try_tokenizer(std::string_view input);

/// Returns whether the job was done, and not refused.
bool attempt(const auto& job) {
  try {
    job();
    return true;
  } catch (const Failure&) {
    return false;
  }
}

}  // namespace hexport::fuzz
