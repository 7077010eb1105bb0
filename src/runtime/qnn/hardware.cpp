#include "runtime/qnn/hardware.h"

#include <algorithm>
#include <charconv>

#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::qnn {
namespace {

std::string chip_name(uint32_t soc_model) {
  const Chip* chip = chip_numbered(soc_model);
  if (chip == nullptr) return "chip";
  std::string name(chip->name);
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  return name;
}

/// Major and minor: a patch does not change the format of contexts.
std::pair<int, int> release_of(std::string_view build_id) {
  const char* const end = build_id.data() + build_id.size();
  std::pair<int, int> release;
  const char* rest = std::from_chars(build_id.data() + (build_id.starts_with('v') ? 1 : 0), end, release.first).ptr;
  if (rest != end) std::from_chars(rest + 1, end, release.second);
  return release;
}

}  // namespace

const NpuTraits& Hardware::npu(uint32_t index) const {
  if (index < npus.size()) return npus[index];
  fail("there is no NPU {}: {} has {}, numbered from 0\n  give a lower --npu, or none", index,
       emulated            ? "Qualcomm's emulator"
       : npus[0].arch == 0 ? "as far as Qualcomm's library tells, this board"
                           : "this board",
       counted(npus.size(), "NPU"));
}

void require_chip(std::string_view name, const NpuTraits& needed, const NpuTraits& board) {
  if (needed.arch != 0 && board.arch != 0 && needed.arch != board.arch) {
    fail("{} was compiled for {}{} (HTP v{}), but this board is a {} (v{})\n  compile it again with {}", name,
         chip_numbered(needed.soc_model) != nullptr ? "" : "another ", chip_name(needed.soc_model), needed.arch,
         chip_name(board.soc_model), board.arch, flags_for(board));
  }
  if (board.vtcm_megabytes != 0 && needed.vtcm_megabytes > board.vtcm_megabytes) {
    fail("{} needs {} MB of VTCM, but this board's NPU has {}\n  compile it again with {}", name, needed.vtcm_megabytes,
         board.vtcm_megabytes, flags_for(board));
  }
}

void require_release(std::string_view name, const std::string& compiler, const std::string& runtime) {
  const std::pair needed = release_of(compiler), present = release_of(runtime);
  if (present.first == 0 || present >= needed) return;
  fail(
      "{0} was compiled by QAIRT {1}.{2}, but Qualcomm's libraries here are the older {3}.{4}\n  set HEXPORT_QNN_DIR "
      "to "
      "those of {1}.{2} or later (`hexport deploy` sends them), or compile it again with {3}.{4}",
      name, needed.first, needed.second, present.first, present.second);
}

}  // namespace hexport::qnn
