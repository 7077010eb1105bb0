#pragma once

#include "support/platform/file.h"

namespace hexport {

/// Gives an open file or folder the mode, access list, group and owner of the one that it is to replace, if there is
/// one, as far as this user and the file system allow.
void inherit_permissions(const Descriptor& heir, const Path& replaced);

}  // namespace hexport
