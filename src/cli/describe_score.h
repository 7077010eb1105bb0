#pragma once

#include "compiler/comparison.h"
#include "runner/console.h"

namespace hexport::cli {

Json to_json(const Score& score);

}  // namespace hexport::cli
