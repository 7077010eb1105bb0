#include "runtime/qnn/config_keys.h"

#include <algorithm>

#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::qnn {
namespace {

using Text = const std::string&;

uint32_t whole_number(Text value, Text source, uint32_t least = 0, uint32_t most = UINT32_MAX) {
  const std::optional<uint32_t> number = parse_number<uint32_t>(value);
  if (!number || *number < least || *number > most)
    throw UsageError(fmt::format("{} takes a whole number from {} to {}: not '{}'", source, least, most, value));
  return *number;
}

void set_performance(Text value, Text source, ConfigFile& config) {
  constexpr std::pair<const char*, const char*> kNearest[] = {
      {"sustained_high_performance", "high-performance"},
      {"default", "balanced"},
      {"system_settings", "balanced"},
      {"low_balanced", "balanced"},
      {"high_power_saver", "power-saving"},
      {"low_power_saver", "power-saving"},
      {"extreme_power_saver", "power-saving"},
  };
  std::string profile = lower_case(value);
  if (constexpr std::string_view kForDecoding = "llm_decode_"; profile.starts_with(kForDecoding))
    profile.erase(0, kForDecoding.size());
  if (profile == "power_saver") profile = "power-saving";
  for (const auto& [theirs, ours] : kNearest) {
    if (profile != theirs) continue;
    config.warnings.push_back(fmt::format("{} is {}, and the nearest that hexport has is {}", source, value, ours));
    profile = ours;
  }
  read_flag("--performance", profile, source, config.settings);
}

void set_polling(Text value, Text source, ConfigFile& config) {
  read_flag("--rpc-polling", value, source, config.settings);
}
void set_latency(Text value, Text source, ConfigFile& config) {
  read_flag("--rpc-latency", value, source, config.settings);
}
void set_priority(Text value, Text source, ConfigFile& config) {
  const std::string level = lower_case(value);
  const bool is_above_ours = level == "high_plus" || level == "critical" || level == "critical_plus";
  if (is_above_ours)
    config.warnings.push_back(fmt::format("{} is {}, and the nearest that hexport has is high", source, value));
  read_flag("--priority", is_above_ours ? "high" : level == "default" ? "normal" : value, source, config.settings);
}
void set_npu(Text value, Text source, ConfigFile& config) { read_flag("--npu", value, source, config.settings); }

void set_spill_fill(Text bytes, Text source, ConfigFile& config) {
  const uint64_t megabytes = (uint64_t{whole_number(bytes, source)} + (1 << 20) - 1) >> 20;
  read_flag("--share-spill-fill", std::to_string(megabytes), source, config.settings);
}

void set_memory_type(Text value, Text source, ConfigFile& config) {
  if (value != "shared_buffer") throw UsageError(fmt::format("{} takes shared_buffer: not '{}'", source, value));
  config.settings.shared_buffers = true;
}

void set_vtcm(Text value, Text source, ConfigFile& config) { config.vtcm_megabytes = whole_number(value, source); }
void set_level(Text value, Text source, ConfigFile& config) {
  config.optimization_level = whole_number(value, source, 1, 3);
}

void set_arch(Text value, Text source, ConfigFile& config) {
  config.arch = whole_number(value.substr(lower_case(value).starts_with('v') ? 1 : 0), source);
}

const Chip* chip_in(Text value, Text source, ConfigFile& config) {
  if (value == "0") return nullptr;  // QNN's "unknown".
  const bool is_number = value.find_first_not_of("0123456789") == std::string::npos;
  const Chip* chip = is_number ? chip_numbered(whole_number(value, source)) : find_chip(value);
  if (chip == nullptr)
    config.warnings.push_back(fmt::format("{} is {}, which is no chip that hexport knows", source, value));
  return chip;
}

void set_chip(Text value, Text source, ConfigFile& config) {
  if (const Chip* chip = chip_in(value, source, config)) config.chip = chip;
}

/// The older key yields to the newer.
void set_chip_by_id(Text value, Text source, ConfigFile& config) {
  if (config.chip == nullptr) config.chip = chip_in(value, source, config);
}

/// For a key that asks for what hexport does anyway.
void accept(Text /*value*/, Text /*source*/, ConfigFile& /*config*/) {}

constexpr ConfigUse kCompile = ConfigUse::kCompile, kRun = ConfigUse::kRun;

constexpr ConfigKey kConfigKeys[] = {
    // The file that Qualcomm's tools take.
    {kInnerFileKey},
    {"backend_extensions.shared_library_path", {}, accept},
    {"context_configs.context_priority", kRun, set_priority},
    {"context_configs.async_execute_queue_depth"},
    {"context_configs.enable_graphs"},
    {"context_configs.memory_limit_hint"},
    {"context_configs.is_persistent_binary"},
    {"context_configs.cache_compatibility_mode"},
    {"context_configs.spill_fill_buffer"},
    {"context_configs.weights_buffer"},
    {"graph_configs.graph_name"},
    {"graph_configs.graph_priority", kRun, set_priority},
    {"graph_configs.graph_profiling_start_delay"},
    {"graph_configs.graph_profiling_num_executions"},
    {"profile_configs.num_max_events"},
    {"async_graph_execution_config.input_tensors_creation_tasks_limit"},
    {"async_graph_execution_config.execute_enqueue_tasks_limit"},
    {"soc_configs.soc_model", kCompile, set_chip},

    // The file that it points to.
    {"graphs.graph_names", {}, accept},
    {"graphs.vtcm_mb", kCompile, set_vtcm},
    {"graphs.O", kCompile, set_level},
    {"graphs.vtcm_size", kCompile},
    {"graphs.fp16_relaxed_precision", kCompile},
    {"graphs.hvx_threads", kCompile},
    {"graphs.dlbc", kCompile},
    {"graphs.dlbc_weights", kCompile},
    {"graphs.sparse_weights_compression", kCompile},
    {"graphs.weights_packing", kCompile},
    {"graphs.finalize_config", kCompile},
    {"graphs.num_cores", kCompile},
    {"graphs.slc_alloc_enable", kCompile},
    {"graphs.short_depth_conv_on_hmx_off", kCompile},
    {"graphs.fold_relu_activation_into_conv_off", kCompile},
    {"graphs.advanced_activation_fusion", kCompile},
    {"graphs.use_high_precision_fp16_sigmoid", kCompile},
    {"graphs.monolithic_lstm", kCompile},
    {"devices.device_id", kRun, set_npu},
    {"devices.soc_model", kCompile, set_chip},
    {"devices.soc_id", kCompile, set_chip_by_id},
    {"devices.dsp_arch", kCompile, set_arch},
    {"devices.core_id"},
    {"devices.core_type"},
    {"devices.pd_session"},
    {"devices.profiling_level"},
    {"devices.use_client_context"},
    {"devices.cores.core_id", {}, accept},
    {"devices.cores.perf_profile", kRun, set_performance},
    {"devices.cores.rpc_polling_time", kRun, set_polling},
    {"devices.cores.rpc_control_latency", kRun, set_latency},
    {"devices.cores.hmx_timeout_us"},
    {"devices.cores.adaptive_polling_time"},
    {"context.max_spill_fill_buffer_for_group", kRun, set_spill_fill},
    {"context.group_id", {}, accept},
    {"context.file_read_memory_budget_in_mb"},
    {"context.io_memory_estimation"},
    {"context.init_acceleration"},
    {"context.dsp_memory_profiling_enabled"},
    {"context.extended_udma", kCompile},
    {"context.weight_sharing_enabled", kCompile},
    {"context.lora_weight_sharing", kCompile},
    {"context.lora_weight_sharing_ram_preload"},
    {"groupContext.share_resources"},
    {"memory.mem_type", kRun, set_memory_type},
};

}  // namespace

Span<const ConfigKey> all_config_keys() { return kConfigKeys; }

}  // namespace hexport::qnn
