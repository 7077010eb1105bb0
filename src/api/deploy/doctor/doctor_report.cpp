#include "api/deploy/doctor/doctor_report.h"

#include "runtime/qnn/driver.h"
#include "support/common/failure.h"
#include "support/platform/environment.h"
#include "support/platform/own_files.h"

namespace hexport::api {
namespace {

constexpr const char* kKind = "hexport doctor report";

Path claimed(const Path& path) {
  refuse_to_replace(path, "a report of hexport's doctor", [](const Bytes& file) {
    return file.text().starts_with(fmt::format("{{\n  \"kind\": \"{}\"", kKind));
  });
  return path;
}

Json qualcomms_release() try { return qnn::open_driver()->hardware().build_id; } catch (const Failure&) {
  return nullptr;
}

}  // namespace

DoctorReport::DoctorReport(const Path& path)
    : file_(claimed(path)),
      content_{{"kind", kKind}, {"versions", {{"hexport", HEXPORT_VERSION}, {"qairt", qualcomms_release()}}}} {
  hide(installation_folder(), "$HEXPORT");
  for (const char* name : {"HOME", "XDG_CACHE_HOME", "TMPDIR", "QNN_SDK_ROOT", "HEXPORT_QNN_DIR", "HEXPORT_RUNNER"})
    hide(environment(name).value_or(""), fmt::format("${}", name));
}

void DoctorReport::add_device(const device::Device& device, const device::Probe& probe) {
  content_["versions"].update({{"system", probe.system_name}, {"kernel", probe.kernel}});
  const qnn::NpuTraits npu = probe.npu();
  content_["device"] = {{"runs", name_of(device.system())},
                        {"cpu", probe.cpu},
                        {"isa", probe.isa},
                        {"cores", probe.cores},
                        {"soc", probe.soc},
                        {"htp_arch", npu.arch},
                        {"vtcm_megabytes", npu.vtcm_megabytes},
                        {"npus", probe.has_npu() ? probe.npu_count() : 0}};
}

void DoctorReport::hide(std::string secret, std::string instead) {
  if (secret.size() > 1) secrets_.emplace_back(std::move(secret), std::move(instead));  // A home may be "/".
}

void DoctorReport::redact(Json& json) const {
  if (json.is_structured()) {
    for (Json& item : json) redact(item);
  } else if (json.is_string()) {
    auto& text = json.get_ref<std::string&>();
    for (const auto& [secret, instead] : secrets_) {
      for (size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += instead.size())
        text.replace(at, secret.size(), instead);
    }
  }
}

void DoctorReport::write(const Json& answer) {
  content_.update(answer);
  for (Json& check : content_.at("checks")) {
    // What ssh and adb say holds addresses, logins, serial numbers and keys' fingerprints.
    const auto detail = check.at("detail").get<std::string>();
    if ((check.at("name") == "connection" && check.at("status") != "ok") || detail.starts_with("the connection to "))
      check = {
          {"name", check.at("name")}, {"status", check.at("status")}, {"detail", "there was no working connection"}};
  }
  std::ranges::sort(secrets_, std::greater(),
                    [](const auto& each) { return each.first.size(); });  // One may hold another.
  redact(content_);
  file_.write(bytes_of(content_.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"));
  file_.commit();
}

}  // namespace hexport::api
