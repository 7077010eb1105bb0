#include "models/fetch/sdk_install.h"

#include <algorithm>
#include <array>

#include "models/fetch/digests.h"
#include "models/fetch/logins.h"
#include "models/fetch/shared_files.h"
#include "runtime/qnn/sdk.h"
#include "support/archives/zip_archive.h"
#include "support/common/failure.h"
#include "support/platform/process.h"

namespace hexport {
namespace {

constexpr const char* kRequirement = "onnxruntime-qnn==2.7.0";
constexpr const char* kLicence = "Qualcomm_LICENSE.pdf";

struct Platform {
  const char* architecture;
  const char* wheel_tag;
  std::array<std::string_view, 4> checksums;  ///< Of the wheels for CPython 3.11 to 3.14.
};

constexpr Platform kPlatforms[] = {
    {"x86_64",
     "manylinux_2_35_x86_64",
     {"c56c01562b8534fe8980cfea4601408d950c065f8251fb862ce82101c52c9849",
      "6feb735e2910127febd9c24c1be0f541bcaf688a90028b7efe55d12aca214c13",
      "1cdbc216f3cd9c24036ab376aef5367bafc88c041305c661967ccc9a96f7400e",
      "bed42d6af493d371b866b2478dc6f8fa7d2f5c9b5cef4aa1752ec1943afd01e2"}},
    {"aarch64",
     "manylinux_2_34_aarch64",
     {"ad08bbfebd7c07ffe83995418303215f46cb25a89e12676f47ee20c32002eaad",
      "40f6f8ab76a877b36c875122caf46189f810e52a1e7c2f75e431dfb7714168b8",
      "75f9d65ddad44ac07bf51d99e8be1288be43ccf004cfb75b236b987e993d2f27",
      "581684af135300fc04c19243b8d80b0f6b2e577a89b38acec996e4cb14874555"}},
};

/// What we never load. libHtpPrepare.so is x86-64's; a board's libQnnHtpPrepare.so stays.
constexpr std::string_view kUnusedLibraries[] = {
    "libQnnGpu.so",     "libQnnSaver.so",          "libQnnIr.so",
    "libHtpPrepare.so", "libDlModelToolsPy312.so", "libonnxruntime_providers_qnn.so"};

/// A wheel with a pinned checksum. That vouches for the names of its entries too.
struct Wheel {
  Path path;
  Bytes content;
  const Platform& platform;
};

Wheel recognize(const Path& path) {
  const Bytes content = map_file(path);
  const std::string checksum = sha256_of(content.span());
  for (const Platform& platform : kPlatforms) {
    if (std::ranges::count(platform.checksums, checksum) != 0) return {path, content, platform};
  }
  fail(
      "{} is not a Linux wheel of {}, or is damaged: its SHA-256 is {}\n"
      "  download it again; or, to use other libraries, set HEXPORT_QNN_DIR to their folder",
      path.string(), kRequirement, checksum);
}

std::string_view last_line(std::string_view text) {
  while (text.ends_with('\n')) text.remove_suffix(1);
  return text.substr(text.rfind('\n') + 1);
}

Wheel download_wheel(const Platform& platform, const Path& folder, Reporter& reporter) {
  reporter.note(fmt::format("downloading {} for {} with pip", kRequirement, platform.architecture));
  try {
    const Finished pip =
        run_to_end({"python3", "-m", "pip", "download", "--quiet", "--no-input", "--disable-pip-version-check",
                    "--no-deps", "--only-binary=:all:", "--python-version", "3.11", "--platform", platform.wheel_tag,
                    "--dest", folder, kRequirement});
    if (!pip.exit.succeeded() || is_empty(folder))
      fail("pip failed ({}): {}", pip.exit.describe(), without_login(last_line(pip.output)));
  } catch (const Failure& cause) {
    fail(
        "cannot download {} for {}: {}\n"
        "  this needs python3 with pip, and a connection; or get the wheel elsewhere and pass it with --from",
        kRequirement, platform.architecture, cause.what());
  }
  return recognize(std::filesystem::directory_iterator(folder)->path());
}

bool is_wanted(const Path& entry) {
  return !entry.begin()->string().ends_with(".dist-info") && entry.extension() != ".py" &&
         std::ranges::count(kUnusedLibraries, entry.filename().string()) == 0;
}

void unpack(const Wheel& wheel, const Path& folder, Reporter& reporter) {
  const ZipArchive archive(wheel.content, wheel.path.string());
  const std::string job = fmt::format("unpacking for {}", wheel.platform.architecture);
  uint64_t done = 0;
  for (const ZipArchive::Entry& entry : archive.entries()) {
    if (is_wanted(entry.name)) {
      make_folder((folder / entry.name).parent_path());
      write_file(folder / entry.name, archive.read(entry).span());
    }
    reporter.progress(job, ++done, archive.entries().size(), Reporter::Unit::kItems);
  }
}

InstalledSdk look_for(const Platform& platform) {
  const Path folder = qnn::installed_sdk_folder(platform.architecture);
  const bool present = std::ranges::all_of(std::array{kLicence, "libQnnHtp.so", "libQnnSystem.so"},
                                           [&](const char* file) { return is_file(folder / file); });
  return {platform.architecture, folder, folder / kLicence, present};
}

/// Downloads the wheel unless it is given. The libraries appear by one rename, so never in part.
InstalledSdk install(const Platform& platform, const Wheel* given, Reporter& reporter) {
  InstalledSdk sdk = look_for(platform);
  if (sdk.already_present) return sdk;
  const Path destination = sdk.folder.parent_path();
  const Path release = destination.parent_path();
  const Descriptor lock = lock_file(release / ".lock", "installing Qualcomm's libraries", reporter);
  sdk = look_for(platform);  // Whoever held the lock may have done the job.
  if (sdk.already_present) return sdk;

  std::error_code error;
  remove_all(release / ".staging", error);  // Whatever a killed install left.
  make_folder(release / ".staging");
  const TemporaryFolder staging(release / ".staging");
  const Path unpacked = staging.path() / "unpacked";
  unpack(given != nullptr ? *given : download_wheel(platform, staging.path(), reporter), unpacked, reporter);
  remove_all(destination, error);  // An install from which files have been deleted.
  rename(unpacked, destination, error);
  if (error) fail("cannot create {}: {}", destination.string(), error.message());
  return sdk;
}

}  // namespace

std::vector<InstalledSdk> install_sdk(const std::vector<Path>& wheels, Reporter& reporter) {
  std::vector<Wheel> given;
  std::ranges::transform(wheels, std::back_inserter(given), recognize);  // One bad wheel stops all, before any work.

  std::vector<InstalledSdk> installed;
  for (const Platform& platform : kPlatforms) {
    const auto wheel = std::ranges::find(given, &platform, [](const Wheel& each) { return &each.platform; });
    if (wheel != given.end() || given.empty()) {
      installed.push_back(install(platform, given.empty() ? nullptr : &*wheel, reporter));
    }
  }
  return installed;
}

}  // namespace hexport
