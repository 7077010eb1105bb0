#include "qnn/errors.h"

#include <fmt/core.h>

namespace hexport::qnn {
namespace {

struct Meaning {
  uint16_t code;
  const char* words;
};

// The library has texts of its own, but they mislead: 1002, for one, speaks of memory.
constexpr Meaning kMeanings[] = {
    {1000, "this build of Qualcomm's library lacks the feature"},
    {1002, "Qualcomm's compiler has no kernel for a node, or the node does not fit the NPU's memory"},
    {1003, "the link to the NPU failed"},
    {1007, "the NPU restarted"},
    {1008, "Qualcomm's libraries come from different releases"},
    {1011, "the link to the NPU is lost"},
    {3110, "Qualcomm's validator rejects a node"},
    {4000, "the backend cannot start, as happens where there is no Snapdragon chip"},
    {4005, "the op package cannot be loaded"},
    {5000, "the context binary is empty or unreadable"},
    {5002, "the context is no longer valid"},
    {5003, "the context has not been finalized"},
    {5004, "the context binary comes from a newer release than this library"},
    {5005, "the context binary cannot be loaded"},
    {5008, "the context binary is for another chip"},
    {5010, "a context setting is not supported here"},
    {6000, "the graph was given the wrong arguments"},
    {6003, "the context has no graph of that name"},
    {6004, "a tensor does not belong to the graph"},
    {6005, "this chip does not support the node"},
    {6022, "Qualcomm's compiler could not finalize the graph"},
    {7003, "two tensors have one name"},
    {8003, "memory cannot be shared with the NPU"},
    {13002, "the power setting is unknown"},
    {14001, "the library does not know the chip or, on a board, cannot find its skeleton library"},
    {30001, "this is not a QNN context binary"},
    {30010, "the context binary is truncated or malformed"},
};

}  // namespace

std::string explain(abi::Code code) {
  const auto number = static_cast<uint16_t>(code);
  const char* words = "Qualcomm's library failed";
  for (const Meaning& meaning : kMeanings) {
    if (meaning.code == number) words = meaning.words;
  }
  return fmt::format("{} (QNN error {})", words, number);
}

}  // namespace hexport::qnn
