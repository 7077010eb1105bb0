#include "runtime/qnn/board.h"

#include <cstring>

#include "runtime/qnn/errors.h"
#include "runtime/qnn/sdk.h"
#include "runtime/qnn/skeleton.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::qnn {
namespace {

/// The emulator says that it is this chip, whichever it is asked to play.
constexpr uint32_t kEmulatorSoc = 30;

constexpr uint32_t kPriorityNumbers[] = {0, 100, 150, 200};  // In the order of the enum.
constexpr const char* kSharedSpillFill = "shared_spill_fill";

/// The living object under a key, or else a new one.
template <class Key, class T>
std::shared_ptr<T> find_or_make(std::map<Key, std::weak_ptr<T>>& living, const std::type_identity_t<Key>& key,
                                const auto& make) {
  std::erase_if(living, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<T> found = living[key].lock();
  if (!found) living[key] = found = make();
  return found;
}

abi::Code create_context(const Library& library, const Npu& npu, const Bytes& binary, Priority priority,
                         const std::optional<abi::SpillFillGroup>& group, abi::Handle& context) {
  std::vector<abi::HtpOption> options;
  if (group) std::memcpy(options.emplace_back(abi::HtpOption{abi::kSpillFillGroup}).payload, &*group, sizeof *group);
  std::vector<abi::Config> common;
  if (priority != Priority::kNormal)
    common.push_back({.option = abi::kContextPriority, .number = kPriorityNumbers[static_cast<size_t>(priority)]});
  return library.try_call(abi::kContextCreateFromBinary, library.backend(), npu.device(),
                          OptionList(options, common).get(), binary.data(), binary.size(), &context, nullptr);
}

}  // namespace

std::shared_ptr<Board> Board::open(const Path& folder) {
  static std::mutex mutex;
  static std::map<Path, std::weak_ptr<Board>> boards;
  const std::lock_guard lock(mutex);
  offer_skeletons(folder);  // FastRPC may read the path as soon as it is loaded.
  return find_or_make(boards, folder, [&] { return std::make_shared<Board>(folder); });
}

const Library& Board::started_library() {
  const std::lock_guard lock(mutex_);
  if (library_.backend() == nullptr) library_.start();
  return library_;
}

const Hardware& Board::hardware() {
  const std::lock_guard lock(mutex_);
  if (hardware_.npus.empty()) survey();
  return hardware_;
}

void Board::survey() {
  // What the library will not tell goes unchecked.
  const char* build_id = "";
  const abi::Platform* platform = nullptr;
  if (started_library().try_call(abi::kBackendGetBuildId, &build_id) != 0) build_id = "";
  if (library_.try_call(abi::kDeviceGetPlatform, library_.log(), &platform) != 0) {
    hardware_ = {build_id, {NpuTraits()}};
    return;
  }
  platform_ = {platform, [this](const abi::Platform* listed) {
                 library_.try_call(abi::kDeviceFreePlatform, library_.log(), listed);
               }};
  if (platform->count == 0)
    fail("Qualcomm's library finds no NPU on this board\n  `hexport doctor` checks its drivers");

  hardware_ = {build_id};
  for (const abi::Device& device : std::span(platform->devices, platform->count)) {
    const abi::DeviceDetails details = device.details != nullptr ? *device.details : abi::DeviceDetails();
    hardware_.npus.push_back({details.soc_model, details.arch, static_cast<uint32_t>(details.vtcm_megabytes)});
  }
  hardware_.emulated = kEmulated && hardware_.npus.front().soc_model == kEmulatorSoc;
  if (hardware_.emulated) hardware_.npus = {NpuTraits()};
}

void Board::register_package(const OpPackage& package) {
  const std::lock_guard lock(mutex_);
  const auto& [path, provider, target] = package;
  if (packages_.contains({path, target})) return;
  const Library& library = started_library();
  library.call("register the op package " + path, abi::kBackendRegisterOpPackage, library.backend(), path.c_str(),
               provider.c_str(), target.c_str());
  packages_.emplace(path, target);
}

std::shared_ptr<Context> Board::load(const Bytes& binary, uint32_t soc_model, uint64_t spill_fill_bytes,
                                     const Settings& settings) {
  const std::lock_guard lock(mutex_);
  hardware().npu(settings.npu);
  const bool grouped = settings.spill_fill_megabytes != 0;
  return find_or_make(contexts_, {binary.data(), settings.npu, settings.priority, grouped}, [&] {
    const auto context = std::make_shared<Context>();
    context->npu = open_npu(settings.npu, hardware_.emulated ? soc_model : 0);
    if (grouped)
      context->group = join_group(settings.npu, spill_fill_bytes, uint64_t{settings.spill_fill_megabytes} << 20);
    if (hardware_.emulated) context->group = nullptr;  // It has no groups.
    const Owned* first = context->group ? context->group->first_context.get() : nullptr;
    const auto create = [this, &made = *context, binary, priority = settings.priority, first] {
      return create_tuned(made, binary, priority, first);
    };
    context->handle = context->npu->hold(create);
    const std::lock_guard steady(context->tuning_mutex);
    const auto sharing = std::ranges::find(context->tuning, kSharedSpillFill, &Tuning::name);
    if (context->group && !sharing->refusal.empty()) context->group = nullptr;
    if (context->group && first == nullptr) context->group->first_context = context->handle;
    return context;
  });
}

/// The library does not say which option it objects to, so each is left out in turn, and then both.
Owned Board::create_tuned(Context& context, const Bytes& binary, Priority priority, const Owned* first_of_group) const {
  const std::lock_guard lock(context.tuning_mutex);
  const bool wants_priority = priority != Priority::kNormal, wants_group = context.group != nullptr;
  abi::Code code = 0;
  for (const auto& [ranked, grouped] : {std::pair{true, true}, {false, true}, {true, false}, {false, false}}) {
    if ((ranked && !wants_priority) || (grouped && !wants_group) || is_link_error(code)) continue;
    const std::string refusal = error_name(code);
    std::optional<abi::SpillFillGroup> group;
    if (grouped) group = {first_of_group != nullptr ? first_of_group->get() : nullptr, context.group->bytes};
    abi::Handle handle = nullptr;
    code = create_context(library_, *context.npu, binary, ranked ? priority : Priority::kNormal, group, handle);
    if (code != 0) continue;
    context.tuning.clear();
    if (wants_priority) context.tuning.push_back({"priority", ranked ? "" : refusal});
    if (wants_group) context.tuning.push_back({kSharedSpillFill, grouped ? "" : refusal});
    return library_.own(handle, abi::kContextFree);
  }
  Library::fail_with_log("cannot load the context binary: " + explain(code));
}

std::shared_ptr<Npu> Board::open_npu(uint32_t index, uint32_t soc_model) {
  return find_or_make(npus_, {index, soc_model}, [&] {
    const uint32_t id = platform_ ? platform_->devices[index].id : 0;
    return std::make_shared<Npu>(id, [=, this] { return create_device(index, soc_model); });
  });
}

Owned Board::create_device(uint32_t index, uint32_t soc_model) const {
  const abi::Platform just_this{1, 1, index != 0 ? &platform_->devices[index] : nullptr};
  std::vector<abi::Config> choice;
  if (index != 0) choice.push_back({abi::kDevicePlatform, &just_this});
  try {
    return library_.create_device(soc_model, choice);
  } catch (const Failure& failure) {
    if (hardware_.emulated) throw;
    if (const auto cause = diagnose_link(folder_, hardware_.npus[index].arch)) fail("cannot open the NPU: {}", *cause);
    const std::vector<std::string> missing = missing_system_files(index);
    if (missing.empty()) throw;
    fail("{}\n  these of the NPU's own system files were not found: {}", failure.what(), join(missing));
  }
}

std::shared_ptr<SpillFillGroup> Board::join_group(uint32_t npu, uint64_t needed, uint64_t offered) {
  auto group = find_or_make(groups_, npu, [&] { return std::make_shared<SpillFillGroup>(offered); });
  if (needed > group->bytes) {
    fail(
        "the model needs a spill-fill buffer of {0} MB, but the shared one has {1}\n  give --share-spill-fill {0} for "
        "every model that shares it",
        (needed + (1 << 20) - 1) >> 20, group->bytes >> 20);
  }
  return group;
}

}  // namespace hexport::qnn
