#pragma once

// ResNet, for the families that have it as their backbone.

#include "models/import/checkpoint/network.h"

namespace hexport {

/// The outputs of its stages, from the network's pixels: with Transformers' names and configuration, or timm's names.
std::vector<Value> resnet_stages(Network& network, const Settings& config);
std::vector<Value> timm_resnet_stages(Network& network);

}  // namespace hexport
