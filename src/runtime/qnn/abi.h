#pragma once

// The part of Qualcomm's QNN C ABI that we call, declared from its binary layout: its headers may not be shipped.
//
// The layouts are those of core API 2.27 to 2.40 on 64-bit little-endian Linux, and are the same on x86-64 and aarch64.
// Structs start as zeros. A "list" is a null-terminated array of pointers, and a null list means defaults. Handles are
// opaque, and may be small integers. Every call returns 0, or an error code in its low 16 bits.

#include <cstdarg>
#include <cstddef>
#include <cstdint>

namespace hexport::qnn::abi {

using Code = uint64_t;
using Handle = void*;

inline constexpr uint32_t kUndefined = 0x7FFFFFFF;

struct Version {
  uint32_t major, minor, patch;
};

/// The low byte is the width, in hexadecimal digits that read as decimal.
enum class DataType : uint32_t {
  kInt8 = 0x0008,
  kInt16 = 0x0016,
  kInt32 = 0x0032,
  kInt64 = 0x0064,
  kUint8 = 0x0108,
  kUint16 = 0x0116,
  kUint32 = 0x0132,
  kFloat16 = 0x0216,
  kFloat32 = 0x0232,
  kSignedFixed8 = 0x0308,
  kSignedFixed16 = 0x0316,
  kSignedFixed32 = 0x0332,
  kUnsignedFixed8 = 0x0408,
  kUnsignedFixed16 = 0x0416,
  kBool = 0x0508,
};

enum class TensorRole : uint32_t { kInput = 0, kOutput = 1, kInternal = 3, kConstant = 4 };

/// real = (stored + offset) * scale, so the offset is minus the zero point.
struct ScaleOffset {
  float scale;
  int32_t offset;
};

/// real = stored * multiplier * the channel's scale. The stored values have 4 bits, but take a byte each.
struct Blocks {
  int32_t axis;
  const ScaleOffset* channels;
  uint32_t blocks_a_channel;
  uint32_t multiplier_bits;
  uint32_t wide_multipliers;
  const void* multipliers;  // From 1 to 16, [channel][block].
};
static_assert(sizeof(Blocks) == 40);

struct Quantization {
  static constexpr uint32_t kPerTensor = 0, kPerChannel = 1, kFewerBits = 3, kBlocks = 5;

  uint32_t defined;  // 1, or kUndefined.
  uint32_t kind;
  union {
    std::byte largest[32];
    ScaleOffset tensor;
    struct {
      int32_t axis;
      uint32_t count;
      const ScaleOffset* pairs;
    } channels;
    struct {
      uint32_t bits;
      int32_t axis;
      uint32_t count;
      const float* scales;
      const int32_t* offsets;  // Null for zeros.
    } fewer_bits;
    const Blocks* blocks;
  };
};

/// Nodes and execution match tensors by id, which the library assigns, and never by name.
struct Tensor {
  uint32_t version;
  alignas(8) uint32_t id;
  const char* name;
  TensorRole role;
  uint32_t format;
  DataType data_type;
  Quantization quantization;
  uint32_t rank;
  const uint32_t* dimensions;
  uint32_t memory_kind;
  const void* data;
  uint32_t data_size;
  alignas(8) std::byte version_2[24];
};
static_assert(sizeof(Tensor) == 144 && offsetof(Tensor, quantization) == 40 && offsetof(Tensor, data) == 104);

struct Scalar {
  DataType data_type;
  alignas(8) uint32_t bits;
};

struct Param {
  uint32_t is_tensor;
  const char* name;
  union {
    Tensor tensor;
    Scalar scalar;
  };
};
static_assert(sizeof(Param) == 160);

struct Node {
  uint32_t version;
  const char* name;
  const char* package;
  const char* type;
  uint32_t param_count;
  const Param* params;
  uint32_t input_count;
  const Tensor* inputs;
  uint32_t output_count;
  const Tensor* outputs;
};
static_assert(sizeof(Node) == 80);

/// One setting of the HTP backend. Its payload is a union that grows between releases, hence the slack.
struct HtpOption {
  enum Device : uint32_t { kSoc = 0 };
  enum Context : uint32_t { kShareWeights = 1 };
  enum Graph : uint32_t { kOptimization = 1, kVtcmMegabytes = 3 };
  static constexpr uint32_t kOptimizationLevel = 3;  // A kind of kOptimization, whose value is a float.

  uint32_t option;
  uint32_t old_payload;  // Where older releases, whose union was less aligned, read a device option.
  uint32_t payload[30];
};

/// An entry of a list of settings. Option 0 says that the value is an HtpOption.
struct Config {
  uint32_t option;
  union {
    const void* value;
    uint32_t number;
  };
  std::byte slack[112];
};

struct ProfileEvent {
  enum Type : uint32_t {
    kEstimatedCycles = 2006,
    kSpillBytes = 2013,
    kUncostedKernels = 2017,
    kEstimatedMicroseconds = 2019,
  };

  uint32_t type;
  uint32_t unit;
  uint64_t value;
  const char* label;
};

struct GraphDetails {
  uint32_t version;
  uint64_t spill_fill_bytes;
  uint32_t vtcm;  // Bytes, or in some releases megabytes.
  uint32_t optimization_level;
};

struct GraphInfo {
  uint32_t version;
  const char* name;
  uint32_t input_count;
  const Tensor* inputs;
  uint32_t output_count;
  const Tensor* outputs;
  std::byte updatable_tensors[16];
  uint32_t details_size;  // From version 3.
  const GraphDetails* details;
  std::byte unused[8];
};
static_assert(sizeof(GraphInfo) == 88 && offsetof(GraphInfo, details) == 72);

struct GraphList {
  uint32_t count;
  const GraphInfo* graphs;
};

struct BinaryInfo {
  struct Hardware {
    uint32_t version;
    uint32_t arch;
  };

  uint32_t version;
  alignas(8) uint32_t backend_id;
  const char* build_id;
  std::byte versions_and_context_tensors[72];
  union {
    struct {
      GraphList graphs;
      const void* platform;
      uint32_t hardware_size;
      const Hardware* hardware;
      uint32_t soc_model;
    } v3;
    struct {
      std::byte unused[24];
      GraphList graphs;
    } v1;  // And version 2.
  };
};
static_assert(sizeof(BinaryInfo) == 144 && offsetof(BinaryInfo, v3.soc_model) == 136 &&
              offsetof(BinaryInfo, v1.graphs) == 120);

/// The Code of a feature that the library lacks. Its entry in the table may also be null.
inline constexpr Code kUnsupported = 1000;

struct Provider {
  uint32_t backend_id;
  const char* name;
  Version core;
  Version backend;
  void* table[68];
};
static_assert(offsetof(Provider, table) == 40);

struct SystemProvider {
  uint32_t backend_id;
  const char* name;
  Version version;
  void* table[4];
};
static_assert(offsetof(SystemProvider, table) == 32);

/// A place in a provider's table of functions.
template <class Owner, class... Args>
struct Slot {
  int index;
};
template <class... Args>
using Function = Slot<Provider, Args...>;
template <class... Args>
using SystemFunction = Slot<SystemProvider, Args...>;

struct Operation {
  const char* package;
  const char* name;
  const char* target;
};
static_assert(sizeof(Operation) == 24);

/// The package of Qualcomm's own ops.
inline constexpr const char* kBuiltInPackage = "qti.aisw";

using List = const Config* const*;
using LogCallback = void (*)(const char* format, uint32_t level, uint64_t timestamp, va_list);
inline constexpr uint32_t kLogErrors = 1, kLogInfo = 3;
inline constexpr uint32_t kProfileBasic = 1;

// clang-format off
inline constexpr Function<Handle /*log*/, List, Handle*> kBackendCreate{1};
inline constexpr Function<const char**> kBackendGetBuildId{4};
inline constexpr Function<Handle /*backend*/, const char* /*path*/, const char* /*provider*/, const char* /*target*/> kBackendRegisterOpPackage{5};
inline constexpr Function<Handle /*backend*/, uint32_t*, const Operation**> kBackendGetOperations{6};
inline constexpr Function<Handle /*backend*/, Node> kBackendValidate{7};
inline constexpr Function<Handle> kBackendFree{8};
inline constexpr Function<Handle /*backend*/, Handle /*device*/, List, Handle*> kContextCreate{9};
inline constexpr Function<Handle, uint64_t*> kContextGetBinarySize{11};
inline constexpr Function<Handle, void*, uint64_t, uint64_t* /*written*/> kContextGetBinary{12};
inline constexpr Function<Handle /*backend*/, Handle /*device*/, List, const void*, uint64_t, Handle*, Handle /*profile*/> kContextCreateFromBinary{13};
inline constexpr Function<Handle, Handle /*profile*/> kContextFree{14};
inline constexpr Function<Handle /*context*/, const char*, List, Handle*> kGraphCreate{15};
inline constexpr Function<Handle, Node> kGraphAddNode{18};
inline constexpr Function<Handle, Handle /*profile*/, Handle /*signal*/> kGraphFinalize{19};
inline constexpr Function<Handle /*context*/, const char*, Handle*> kGraphRetrieve{20};
inline constexpr Function<Handle, const Tensor*, uint32_t, Tensor*, uint32_t, Handle /*profile*/, Handle /*signal*/> kGraphExecute{21};
inline constexpr Function<Handle /*graph*/, Tensor*> kTensorCreate{24};
inline constexpr Function<LogCallback, uint32_t /*level*/, Handle*> kLogCreate{25};
inline constexpr Function<Handle, uint32_t /*level*/> kLogSetLevel{26};
inline constexpr Function<Handle> kLogFree{27};
inline constexpr Function<Handle /*backend*/, uint32_t /*level*/, Handle*> kProfileCreate{28};
inline constexpr Function<Handle, const uint64_t**, uint32_t*> kProfileGetEvents{30};
inline constexpr Function<uint64_t, const uint64_t**, uint32_t*> kProfileGetSubEvents{31};
inline constexpr Function<uint64_t, ProfileEvent*> kProfileGetEventData{32};
inline constexpr Function<Handle> kProfileFree{34};
inline constexpr Function<Handle /*log*/, List, Handle*> kDeviceCreate{40};
inline constexpr Function<Handle> kDeviceFree{43};

inline constexpr SystemFunction<Handle*> kSystemContextCreate{0};
inline constexpr SystemFunction<Handle, const void*, uint64_t, const BinaryInfo**> kSystemContextGetMetadata{2};
inline constexpr SystemFunction<Handle> kSystemContextFree{3};
// clang-format on

}  // namespace hexport::qnn::abi
