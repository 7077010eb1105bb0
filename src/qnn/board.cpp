#include "qnn/board.h"

#include <cstring>

#include "qnn/sdk.h"
#include "qnn/skeleton.h"
#include "support/failure.h"
#include "support/text.h"

namespace hexport::qnn {
namespace {

/// The emulator says that it is this chip, whichever it is asked to play.
constexpr uint32_t kEmulatorSoc = 30;

constexpr uint32_t kPriorityNumbers[] = {0, 100, 150, 200};  // In the order of the enum.

/// The living object under a key, or else a new one.
template <class Key, class T>
std::shared_ptr<T> find_or_make(std::map<Key, std::weak_ptr<T>>& living, const std::type_identity_t<Key>& key,
                                const auto& make) {
  std::erase_if(living, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<T> found = living[key].lock();
  if (!found) living[key] = found = make();
  return found;
}

Owned create_context(const Library& library, const Npu& npu, const Bytes& binary, Priority priority,
                     const std::optional<abi::SpillFillGroup>& group) {
  std::vector<abi::HtpOption> options;
  if (group) std::memcpy(options.emplace_back(abi::HtpOption{abi::kSpillFillGroup}).payload, &*group, sizeof *group);
  std::vector<abi::Config> common;
  if (priority != Priority::kNormal)
    common.push_back({.option = abi::kContextPriority, .number = kPriorityNumbers[static_cast<size_t>(priority)]});
  abi::Handle context = nullptr;
  library.call("load the context binary", abi::kContextCreateFromBinary, library.backend(), npu.device(),
               OptionList(options, common).get(), binary.data(), binary.size(), &context, nullptr);
  return library.own(context, abi::kContextFree);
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
    const auto context = std::make_shared<Context>(Context{open_npu(settings.npu, hardware_.emulated ? soc_model : 0)});
    if (grouped)
      context->group = join_group(settings.npu, spill_fill_bytes, uint64_t{settings.spill_fill_megabytes} << 20);
    if (hardware_.emulated) context->group = nullptr;  // It has no groups.
    create_tuned(*context, binary, settings.priority);
    return context;
  });
}

/// The library does not say which option it objects to, so each is left out in turn, and then both.
void Board::create_tuned(Context& context, const Bytes& binary, Priority priority) {
  const bool wants_priority = priority != Priority::kNormal, wants_group = context.group != nullptr;
  std::string refusal;
  for (const auto& [ranked, grouped] : {std::pair{true, true}, {false, true}, {true, false}, {false, false}}) {
    if ((ranked && !wants_priority) || (grouped && !wants_group)) continue;
    const auto attempt = std::bind_front(&Board::create, this, std::ref(context), binary,
                                         ranked ? priority : Priority::kNormal, grouped);
    if (!ranked && !grouped) {
      attempt();
    } else if (const Tuning tried = try_tuning("", attempt); !context.handle) {
      refusal = tried.refusal;
      continue;
    }
    if (wants_priority) context.tuning.push_back({"priority", ranked ? "" : refusal});
    if (wants_group) context.tuning.push_back({"shared_spill_fill", grouped ? "" : refusal});
    return;
  }
}

void Board::create(Context& context, const Bytes& binary, Priority priority, bool grouped) {
  const SpillFillGroup* group = grouped ? context.group.get() : nullptr;
  const Owned* first = group != nullptr ? group->first_context.get() : nullptr;
  context.handle = context.npu->hold([this, npu = context.npu.get(), binary, priority, group, first] {
    std::optional<abi::SpillFillGroup> shared;
    if (group != nullptr) shared = {first != nullptr ? first->get() : nullptr, group->bytes};
    return create_context(library_, *npu, binary, priority, shared);
  });
  if (!grouped) context.group = nullptr;
  if (grouped && first == nullptr) context.group->first_context = context.handle;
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
