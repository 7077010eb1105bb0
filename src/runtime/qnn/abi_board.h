#pragma once

// The part of QNN's ABI that matters only on a board: its NPUs, their clocks, and shared memory. See abi.h.

#include "runtime/qnn/abi.h"

namespace hexport::qnn::abi {

struct DeviceDetails {
  uint32_t type;
  uint64_t vtcm_megabytes;
  uint32_t soc_model;
  alignas(8) uint32_t arch;
};
static_assert(sizeof(DeviceDetails) == 32 && offsetof(DeviceDetails, arch) == 24);

struct Device {
  uint32_t version;
  alignas(8) uint32_t id;
  uint32_t type;
  uint32_t core_count;
  const void* cores;
  const DeviceDetails* details;  // May be null.
};
static_assert(sizeof(Device) == 40);

struct Platform {
  uint32_t version;
  alignas(8) uint32_t count;
  const Device* devices;
};
static_assert(sizeof(Platform) == 24);

/// Options of a Config that every backend has.
inline constexpr uint32_t kDevicePlatform = 1, kContextPriority = 1;

/// An HtpOption of a context. Its payload is this struct.
inline constexpr uint32_t kSpillFillGroup = 2;
struct SpillFillGroup {
  Handle first_context;  // Null for the first itself.
  uint64_t bytes;
};

/// A voltage, and with it a clock.
enum class Corner : uint32_t { kSvs = 0x40, kNominalPlus = 0x70, kTurbo = 0x80, kMaximum = 0xA0 };

struct Corners {
  uint32_t is_set;
  Corner least, target, most;
};

struct Clocks {
  static constexpr uint32_t kPerformance = 0x10;  // A mode.

  uint32_t client;
  uint32_t scaling_is_set, scaling;
  uint32_t mode;
  uint32_t latency_is_set, sleep_latency_us;
  uint32_t sleep_is_set, sleep_disabled;
  Corners bus, core;
};

struct Power {
  enum Option : uint32_t { kClocks = 1, kRpcLatency = 2, kRpcPolling = 3 };

  Option option;
  union {
    Clocks clocks;
    uint32_t microseconds;
  };
};
static_assert(sizeof(Power) == 68 && offsetof(Power, clocks.core) == 52);

struct PowerFunctions {
  uint32_t type;
  Code (*create_client)(uint32_t device, uint32_t core, uint32_t* client);
  Code (*destroy_client)(uint32_t client);
  Code (*set)(uint32_t client, const Power* const* list);
};

struct Memory {
  static constexpr uint32_t kWholeBuffer = 1;

  uint32_t rank;
  const uint32_t* dimensions;
  const char* layout;
  DataType data_type;
  uint32_t kind;
  int32_t descriptor;
  std::byte unused[12];
};
static_assert(sizeof(Memory) == 48 && offsetof(Memory, descriptor) == 32);

/// A Tensor's `memory_kind`.
inline constexpr uint32_t kPlainBuffer = 0, kRegisteredMemory = 1;

/// A piece of a context binary that replaces some of a loaded graph, as a LoRA adapter does.
struct Section {
  static constexpr uint32_t kAllUpdatable = 1;  // A kind of section: both weights and encodings.

  uint32_t version = 1;
  alignas(8) uint32_t memory_kind = kPlainBuffer;
  const void* data;
  uint64_t size;
};
static_assert(sizeof(Section) == 32 && offsetof(Section, memory_kind) == 8 && offsetof(Section, data) == 16);

/// At this level a run's profile has an event of this type for each node.
inline constexpr uint32_t kProfileDetailed = 2, kNodeCyclesEvent = 404;

inline constexpr Function<Handle /*context*/, const Memory*, uint32_t, Handle*> kMemoryRegister{35};
inline constexpr Function<const Handle*, uint32_t> kMemoryDeregister{36};
inline constexpr Function<Handle /*log*/, const Platform**> kDeviceGetPlatform{37};
inline constexpr Function<Handle /*log*/, const Platform*> kDeviceFreePlatform{38};
inline constexpr Function<const PowerFunctions**> kDeviceGetPowerFunctions{39};
inline constexpr Function<Handle /*context*/, Handle /*graph*/, uint32_t /*kind*/, const Section*, Handle /*profile*/,
                          Handle /*signal*/>
    kContextApplySection{61};

}  // namespace hexport::qnn::abi
