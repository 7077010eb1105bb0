// A plug-in for QEMU that prints how many instructions a program of one thread has run. Distributions do not ship the
// header of its interface, so the four functions that it needs are declared here.

#include <bit>
#include <cstdint>
#include <iostream>

namespace {

uint64_t instructions = 0;

}  // namespace

extern "C" {

int qemu_plugin_version = INTERFACE_VERSION;

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*on_translation)(uint64_t id, void* block));
void qemu_plugin_register_vcpu_tb_exec_cb(void* block, void (*on_run)(unsigned cpu, void* data), int flags, void* data);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*on_exit)(uint64_t id, void* data), void* data);
size_t qemu_plugin_tb_n_insns(const void* block);

int qemu_plugin_install(uint64_t id, const void* /*info*/, int /*argc*/, char** /*argv*/) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, [](uint64_t, void* block) {
    const auto count = [](unsigned, void* length) { instructions += std::bit_cast<size_t>(length); };
    qemu_plugin_register_vcpu_tb_exec_cb(block, count, 0, std::bit_cast<void*>(qemu_plugin_tb_n_insns(block)));
  });
  qemu_plugin_register_atexit_cb(id, [](uint64_t, void*) { std::cerr << "\n" << instructions << "\n"; }, nullptr);
  return 0;
}
}
