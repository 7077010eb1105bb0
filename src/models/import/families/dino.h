#pragma once

// DINOv2 and DINOv3, for the families that have one of them as their backbone.

#include "models/import/checkpoint/vision_transformer.h"

namespace hexport {

Network::Renames dinov2_renames();

/// Also parts the network's fused weights.
VitSettings dinov2_settings(Network& network, const Settings& config);

VitSettings dinov3_settings(const Settings& config);

}  // namespace hexport
