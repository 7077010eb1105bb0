#include "support/common/failure.h"

namespace hexport {

void fail_with(fmt::string_view format, fmt::format_args arguments) { throw Failure(fmt::vformat(format, arguments)); }

}  // namespace hexport
