#include "runtime/qnn/errors.h"

#include <fmt/core.h>

#include <algorithm>

namespace hexport::qnn {
namespace {

constexpr uint16_t kLinkFailed = 1003, kNpuRestarted = 1007, kLinkLost = 1011;

constexpr const char* kReport = "this is likely a fault in hexport: report it, with the log from HEXPORT_QNN_LOG=1";
constexpr const char* kCopyAgain = "copy the file again, or compile the model again";
constexpr const char* kOtherPrecision =
    "`hexport check` names the nodes that the chip cannot run; or try --precision w8a16";
constexpr const char* kOwnRelease =
    "use the release that `hexport sdk install` gets, which `hexport deploy` sends to a board";

// The library has texts of its own, but they mislead: 1002, for one, speaks of memory.
constexpr KnownError kKnownErrors[] = {
    {abi::kUnsupported, "this build of Qualcomm's library lacks the feature",
     "the emulator lacks some that a board has, such as shared weights; on a board, use a newer release"},
    {1002, "Qualcomm's compiler has no kernel for a node, or the node does not fit the NPU's memory",
     "try --precision w8a16, a smaller input, or all of the chip's VTCM"},
    {kLinkFailed, "the link to the NPU failed",
     "run again; if it goes on, look for fastrpc in `dmesg`, and restart the board"},
    {kNpuRestarted, "the NPU restarted", "run again; if it goes on, `dmesg` says what crashes the NPU"},
    {1008, "Qualcomm's libraries come from different releases",
     "take libQnnHtp.so, its stub and the skeleton from one release, as `hexport deploy` does"},
    {kLinkLost, "the link to the NPU is lost for good", "restart the board"},
    {3110, "Qualcomm's validator rejects a node", kOtherPrecision},
    {4000, "Qualcomm's library found no Snapdragon SoC in this machine, or none that it knows",
     "run NPU bundles on a Snapdragon board or in the emulator on x86-64; for this machine, compile with --target cpu"},
    {4005, "the op package cannot be loaded",
     "check its path and its provider's symbol, and that it was built for this machine and this release"},
    {5000, "the context binary is empty or unreadable", kCopyAgain},
    {5002, "the context is no longer valid", "load the model again"},
    {5003, "the context has not been finalized", kReport},
    {5004, "the context binary comes from a newer release than this library", kOwnRelease},
    {5005, "the context binary cannot be loaded",
     "check that it is for this chip and release, and unload other models: the NPU may be out of memory"},
    {5008, "the context binary is for another chip", "compile it again with the --target that `hexport doctor` names"},
    {5010, "a context setting is not supported here", "leave out --share-spill-fill and --priority"},
    {6000, "the graph was given the wrong arguments", kReport},
    {6003, "the context has no graph of that name", "`hexport inspect` lists its graphs"},
    {6004, "a tensor does not belong to the graph", kReport},
    {6005, "this chip does not support the node", kOtherPrecision},
    {6022, "Qualcomm's compiler could not finalize the graph", "try a lower --optimization-level, or a smaller input"},
    {7003, "two tensors have one name", kReport},
    {8003, "memory cannot be shared with the NPU", "unload other models, or give --plain-buffers"},
    {13002, "the power setting is unknown", kOwnRelease},
    {14001, "the library does not know the chip or, on a board, cannot reach the NPU or its skeleton library",
     "`hexport doctor --device D --self-test` checks FastRPC and the NPU's own files, and shows FastRPC's log"},
    {30001, "this is not a QNN context binary", "give a bundle, or a file from qnn-context-binary-generator"},
    {30010, "the context binary is truncated or malformed", kCopyAgain},
};

}  // namespace

Span<const KnownError> known_errors() { return kKnownErrors; }

std::string error_name(abi::Code code) { return fmt::format("QNN error {}", static_cast<uint16_t>(code)); }

std::string explain(abi::Code code) {
  const auto number = static_cast<uint16_t>(code);
  const KnownError* found = std::ranges::find(kKnownErrors, number, &KnownError::code);
  const KnownError unknown{number, "Qualcomm's library failed", "set HEXPORT_QNN_LOG=1 to see its log"};
  const KnownError& error = found != std::end(kKnownErrors) ? *found : unknown;
  return fmt::format("{} ({})\n  {}", error.meaning, error_name(code), error.remedy);
}

bool is_link_error(abi::Code code) { return is_recoverable(code) || static_cast<uint16_t>(code) == kLinkLost; }

bool is_recoverable(abi::Code code) {
  const auto number = static_cast<uint16_t>(code);
  return number == kLinkFailed || number == kNpuRestarted;
}

}  // namespace hexport::qnn
