// Stands in for a board's libQnnHtp.so and libcdsprpc.so. Qualcomm's emulator does all that it can; this answers the
// rest, writes down what it was asked, and fails on demand. It reads structs by their offsets, and not through our own
// declarations, which are under test.
//
//   FAKE_EMULATOR  the real libQnnHtp.so
//   FAKE_RECORD    the file that gets a line for each call
//   FAKE_CHIP      "SOC ARCH VTCM NPUS"; an IQ-9075 by default
//   FAKE_RELEASE   a build id
//   FAKE_FAULTS    "CALL N CODE ...": the Nth such call in this record fails, or with 0 each one
//   FAKE_REFUSES   what this board lacks, of: platform release power clocks latency polling priority groups shared-runs
//   FAKE_SKELETONS the folder of the system's own skeletons, which are of another release
//   FAKE_MARKS     if set, each run marks the last byte of its caches, and the next counts the marks still there

#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

namespace {

using Code = uint64_t;
using Handle = void*;
using List = const void* const*;
using Tensor = std::array<uint64_t, 18>;

constexpr Code kUnsupported = 1000, kNpuRestarted = 1007, kOtherRelease = 1008, kBadDevice = 14001;

template <class T>
T& at(const void* object, size_t offset) {
  return *reinterpret_cast<T*>(static_cast<char*>(const_cast<void*>(object)) + offset);
}

std::string variable(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

bool refuses(const std::string& feature) {
  return (' ' + variable("FAKE_REFUSES") + ' ').find(' ' + feature + ' ') != std::string::npos;
}

struct Chip {
  uint32_t soc = 0, arch = 0, vtcm = 0, npus = 0;
  Chip() { std::istringstream(variable("FAKE_CHIP", "77 73 8 2")) >> soc >> arch >> vtcm >> npus; }
};

struct Mapping {
  void* data;
  size_t size;
  int descriptor;
};

std::recursive_mutex mutex;
const void* emulator = nullptr;
std::map<std::string, std::map<std::string, int>> call_counts;  // For each record.
std::map<Handle, int> context_numbers;                          // Of those alive, from 1 in the order of loading.
std::map<Handle, Handle> context_of;                            // Of each graph since the NPU last restarted.
std::map<void*, Mapping> buffers;
std::set<int> registered;  // Descriptors.

template <class... Args>
Code forward(int slot, Args... args) {
  return at<Code (*)(Args...)>(emulator, 40 + 8 * slot)(args...);
}

int& count_of(const std::string& call) { return call_counts[variable("FAKE_RECORD")][call]; }

/// Returns the fault that is due, or 0.
Code record(const std::string& call, const auto&... details) {
  const std::lock_guard lock(mutex);
  std::ofstream line(variable("FAKE_RECORD"), std::ios::app);
  ((line << call) << ... << (std::ostringstream() << ' ' << details).str()) << '\n';
  const int count = ++count_of(call);
  std::istringstream faults(variable("FAKE_FAULTS"));
  std::string name;
  int nth = 0;
  for (Code code = 0; faults >> name >> nth >> code;) {
    if (name == call && (nth == 0 || nth == count)) return code;
  }
  return 0;
}

Code create_backend(Handle log, List options, Handle* backend) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  const Code fault = record("backendCreate", "cpus", CPU_COUNT(&cpus));
  return fault != 0 ? fault : forward(1, log, options, backend);
}

Code get_build_id(const char** id) {
  if (refuses("release")) return kUnsupported;
  *id = std::getenv("FAKE_RELEASE");
  return *id != nullptr ? 0 : forward(4, id);
}

Code get_platform(Handle /*log*/, const void** result) {
  if (refuses("platform")) return kUnsupported;
  static uint64_t platform[3], devices[2][5], details[4];
  const Chip chip;
  at<uint64_t>(details, 8) = chip.vtcm, at<uint32_t>(details, 16) = chip.soc, at<uint32_t>(details, 24) = chip.arch;
  for (uint32_t id = 0; id < 2; ++id) at<uint32_t>(devices[id], 8) = id, at<void*>(devices[id], 32) = details;
  at<uint32_t>(platform, 8) = chip.npus, at<void*>(platform, 16) = devices;
  *result = platform;
  return 0;
}

/// As FastRPC does: by DSP_LIBRARY_PATH if that is set at all, else by ADSP_LIBRARY_PATH, and then in its own folders.
Code load_skeleton() {
  const std::string own = variable("FAKE_SKELETONS");
  std::istringstream folders(variable("DSP_LIBRARY_PATH", variable("ADSP_LIBRARY_PATH").c_str()) + ';' + own);
  for (std::string folder; std::getline(folders, folder, ';');) {
    if (std::ifstream(folder + "/libQnnHtpV" + std::to_string(Chip().arch) + "Skel.so"))
      return folder == own ? kOtherRelease : 0;
  }
  return kBadDevice;
}

Code create_device(Handle log, List options, Handle* device) {
  uint32_t id = 0;
  for (; options != nullptr && *options != nullptr; ++options) {
    const void* platform = at<void*>(*options, 8);
    if (at<uint32_t>(*options, 0) != 1 || at<uint32_t>(platform, 8) != 1) return kBadDevice;
    id = at<uint32_t>(at<void*>(platform, 16), 8);
  }
  if (const Code fault = record("deviceCreate", id)) return fault;
  const uint32_t soc[32] = {0, Chip().soc, Chip().soc};
  const void* const option[16] = {nullptr, soc};
  const void* const list[] = {static_cast<const void*>(option), nullptr};
  const Code fault = load_skeleton();
  return fault != 0 ? fault : forward(40, log, list, device);
}

Code free_device(Handle device) { return record("deviceFree"), forward(43, device); }

Code load_context(Handle backend, Handle device, List options, const void* binary, uint64_t size, Handle* context,
                  Handle profile) {
  const std::lock_guard lock(mutex);
  std::ostringstream asked;
  asked << count_of("contextLoad") + 1;
  for (; options != nullptr && *options != nullptr; ++options) {
    if (at<uint32_t>(*options, 0) == 1) {
      asked << " priority " << at<uint32_t>(*options, 8);
    } else if (const void* option = at<void*>(*options, 8); at<uint32_t>(option, 0) == 2) {
      const auto first = at<Handle>(option, 8);
      asked << " group " << (first != nullptr ? context_numbers.at(first) : 0) << ' ' << at<uint64_t>(option, 16);
    }
  }
  if (const Code fault = record("contextLoad", asked.str())) return fault;
  const auto asks_for = [&](const char* word) { return asked.str().find(word) != std::string::npos; };
  if ((asks_for("priority") && refuses("priority")) || (asks_for("group") && refuses("groups"))) return 5010;
  const Code code = forward(13, backend, device, List(), binary, size, context, profile);
  context_numbers[*context] = count_of("contextLoad");
  return code;
}

Code free_context(Handle context, Handle profile) {
  const std::lock_guard lock(mutex);
  record("contextFree", context_numbers.extract(context).mapped());
  return forward(14, context, profile);
}

Code retrieve_graph(Handle context, const char* name, Handle* graph) {
  const std::lock_guard lock(mutex);
  const Code code = forward(20, context, name, graph);
  context_of[*graph] = context;
  return code;
}

/// Maps the buffer a second time, as the NPU would.
Code register_memory(Handle /*context*/, const void* memory, uint32_t count, Handle* handle) {
  if (count != 1 || at<uint32_t>(memory, 28) != 1) return 8001;
  const int descriptor = at<int>(memory, 32);
  const auto size = static_cast<size_t>(lseek(descriptor, 0, SEEK_END));
  if (const Code fault = record("memRegister", size)) return fault;
  const std::lock_guard lock(mutex);
  if (!registered.insert(descriptor).second) return 8002;
  *handle = new Mapping{mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0), size, descriptor};
  return 0;
}

Code deregister_memory(Mapping* const* handle, uint32_t /*count*/) {
  const std::lock_guard lock(mutex);
  registered.erase((*handle)->descriptor);
  munmap((*handle)->data, (*handle)->size);
  delete *handle;
  return record("memDeregister");
}

/// A buffer may be larger than its tensor.
uint32_t bytes_of(const Tensor& tensor) {
  uint32_t bytes = (at<uint32_t>(&tensor, 32) & 0xFF) == 0x08 ? 1 : (at<uint32_t>(&tensor, 32) & 0xFF) == 0x16 ? 2 : 4;
  for (uint32_t axis = 0; axis < at<uint32_t>(&tensor, 80); ++axis) bytes *= at<uint32_t*>(&tensor, 88)[axis];
  return bytes;
}

std::vector<Tensor> with_plain_buffers(const Tensor* given, uint32_t count, int& shared) {
  std::vector<Tensor> tensors(given, given + count);
  for (Tensor& tensor : tensors) {
    if (at<uint32_t>(&tensor, 96) != 1) continue;
    const Mapping mapping = *at<Mapping*>(&tensor, 104);
    at<uint32_t>(&tensor, 96) = 0, at<void*>(&tensor, 104) = mapping.data,
                          at<uint32_t>(&tensor, 112) = bytes_of(tensor);
    ++shared;
  }
  return tensors;
}

/// A cache's last slot is masked until it is full, so a mark there changes nothing, and only a whole copy wipes it.
void mark_caches(const std::vector<Tensor>& inputs) {
  constexpr uint8_t kMark = 0xA5;
  int caches = 0, kept = 0;
  for (const Tensor& tensor : inputs) {
    if (!std::string_view(at<const char*>(&tensor, 16)).starts_with("past_")) continue;
    ++caches;
    kept += std::exchange(at<uint8_t*>(&tensor, 104)[bytes_of(tensor) - 1], kMark) == kMark ? 1 : 0;
  }
  record("marks", kept, "of", caches);
}

Code execute(Handle graph, const Tensor* inputs, uint32_t input_count, const Tensor* outputs, uint32_t output_count,
             Handle profile, Handle signal) {
  const std::lock_guard lock(mutex);
  if (!context_of.contains(graph)) return kNpuRestarted;
  int shared = 0;
  auto in = with_plain_buffers(inputs, input_count, shared), out = with_plain_buffers(outputs, output_count, shared);
  const Code fault = record("execute", context_numbers.at(context_of[graph]), "shared", shared);
  if (fault == kNpuRestarted) context_of.clear();
  if (shared > 0 && refuses("shared-runs")) return 6000;
  if (!variable("FAKE_MARKS").empty()) mark_caches(in);
  return fault != 0 ? fault : forward(21, graph, in.data(), input_count, out.data(), output_count, profile, signal);
}

/// Takes any bytes, and writes them down as text.
Code apply_section(Handle context, Handle graph, uint32_t kind, const void* buffer, Handle /*profile*/,
                   Handle /*signal*/) {
  const std::lock_guard lock(mutex);
  if (!context_of.contains(graph)) return kNpuRestarted;
  if (context_of[graph] != context || at<uint32_t>(buffer, 0) != 1 || at<uint32_t>(buffer, 8) != 0) return 5001;
  const std::string_view bytes(at<const char*>(buffer, 16), at<uint64_t>(buffer, 24));
  const Code fault = record("applySection", context_numbers.at(context), "kind", kind, bytes);
  if (fault == kNpuRestarted) context_of.clear();
  return fault;
}

Code create_voter(uint32_t device, uint32_t /*core*/, uint32_t* voter) {
  return *voter = 0, record("voteOpen", device);
}
Code destroy_voter(uint32_t /*voter*/) { return record("voteClose"); }

Code vote(uint32_t /*voter*/, const uint32_t* const* list) {
  std::ostringstream words;
  bool refused = false;
  for (; *list != nullptr; ++list) {
    refused |= refuses(**list == 1 ? "clocks" : **list == 2 ? "latency" : "polling");
    const int length = **list == 1 ? 17 : 2;
    for (int i = 0; i < length; ++i) words << (i == 0 ? "[" : " ") << (*list)[i];
    words << ']';
  }
  const Code fault = record("vote", words.str());
  return refused ? kUnsupported : fault;
}

Code get_power_functions(const void** result) {
  if (refuses("power")) return kUnsupported;
  static const void* const functions[5] = {nullptr, reinterpret_cast<void*>(create_voter),
                                           reinterpret_cast<void*>(destroy_voter), reinterpret_cast<void*>(vote)};
  *result = static_cast<const void*>(functions);
  return 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

Code QnnInterface_getProviders(const void* const** providers, uint32_t* count) {  // NOLINT(*-identifier-naming)
  static void* provider[5 + 68];
  static const void* const list[] = {static_cast<const void*>(provider)};
  void* library = dlopen(variable("FAKE_EMULATOR").c_str(), RTLD_NOW | RTLD_LOCAL);
  reinterpret_cast<decltype(&QnnInterface_getProviders)>(dlsym(library, "QnnInterface_getProviders"))(providers, count);
  emulator = **providers;
  std::memcpy(static_cast<void*>(provider), emulator, sizeof provider);
  const auto replace = [](int slot, auto* function) { provider[5 + slot] = reinterpret_cast<void*>(function); };
  replace(1, create_backend), replace(4, get_build_id), replace(13, load_context), replace(14, free_context);
  replace(20, retrieve_graph), replace(21, execute), replace(35, register_memory), replace(36, deregister_memory);
  replace(37, get_platform), replace(38, +[](Handle, const void*) { return Code(); });
  replace(39, get_power_functions), replace(40, create_device), replace(43, free_device), replace(61, apply_section);
  *providers = list;
  return 0;
}

/// FastRPC's query of the first NPU: its largest page of VTCM, how many such it has, or its version in hexadecimal
/// digits.
int remote_handle_control(uint32_t request, uint32_t* query, uint32_t size) {
  if (request != 2 || size != 12 || query[0] != 3 || query[1] < 4 || query[1] > 6) return -1;
  const Chip chip;
  query[2] = query[1] == 4 ? chip.vtcm << 20 : query[1] == 5 ? 1 : 0x8c00 | chip.arch / 10 << 4 | chip.arch % 10;
  return 0;
}

void* rpcmem_alloc(int heap, uint32_t flags, int size) {
  const std::lock_guard lock(mutex);
  if (record("rpcmem_alloc", heap, flags, size) != 0) return nullptr;
  const int descriptor = memfd_create("rpcmem", 0);
  if (ftruncate(descriptor, size) != 0) return nullptr;
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  buffers[data] = {data, static_cast<size_t>(size), descriptor};
  return data;
}

int rpcmem_to_fd(void* data) {
  const std::lock_guard lock(mutex);
  return buffers.at(data).descriptor;
}

void rpcmem_free(void* data) {
  const std::lock_guard lock(mutex);
  const Mapping mapping = buffers.extract(data).mapped();
  munmap(data, mapping.size);
  close(mapping.descriptor);
  record("rpcmem_free");
}
}
#pragma GCC visibility pop
