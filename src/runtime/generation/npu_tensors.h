#pragma once

// The names that Qualcomm's Genie gives a decoder's tensors, which ours have too. With n new tokens and a context of c:
//
//   input_ids               i32 [1, n]
//   or inputs_embeds        [1, n, width]
//   attention_mask          [1, 1, n, c], added to the scores; the last n columns are the new tokens
//   position_ids_cos, _sin  [1, 1, n, head size / 2]
//   past_key_<block>_in     [shared heads, 1, head size, c - n], and _out with n in place of c - n
//   past_value_<block>_in   [shared heads, 1, c - n, head size], and _out likewise
//   logits                  [1, n, vocabulary]
//   head_input              [1, n, width], not Genie's: given by a head whose logits are rough (rescore.h)
//
// Blocks that see only the latest tokens take swa_attention_mask, and may take swa_position_ids_cos and _sin.
//
// All but the first are unsigned codes. A model may be split by block into parts, each of which takes the mask and the
// tables, and takes whatever else it needs from the part before, by name. runtime/generation/lora/room.h has an
// adapter's inputs.

#include <string_view>

namespace hexport::npu_tensor {

inline constexpr std::string_view kTokens = "input_ids", kEmbeddings = "inputs_embeds";
inline constexpr std::string_view kMask = "attention_mask", kLogits = "logits", kHeadInput = "head_input";
inline constexpr std::string_view kCos = "position_ids_cos", kSin = "position_ids_sin";
inline constexpr std::string_view kLocalMask = "swa_attention_mask";
inline constexpr std::string_view kLocalCos = "swa_position_ids_cos", kLocalSin = "swa_position_ids_sin";
inline constexpr std::string_view kKeys = "past_key_", kValues = "past_value_", kIn = "_in", kOut = "_out";

}  // namespace hexport::npu_tensor
