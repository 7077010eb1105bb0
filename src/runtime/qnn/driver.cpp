#include "runtime/qnn/driver.h"

#include "runtime/qnn/local_driver.h"
#include "runtime/qnn/sdk.h"
#include "runtime/qnn/worker.h"

namespace hexport::qnn {

std::unique_ptr<Driver> open_driver(const Settings& settings) {
  return kEmulated ? spawn_worker(find_sdk(), settings) : open_local_driver(find_sdk(), settings);
}

}  // namespace hexport::qnn
