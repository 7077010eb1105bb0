#pragma once

// Parts that several families are built from. Images are channel-last.

#include "models/import/checkpoint/network.h"

namespace hexport {

inline Value relu(Value x) { return unary(Unary::Function::kRelu, x); }

inline Value as_tokens(Value image) { return reshape(image, {image.shape()[0], -1, image.shape()[3]}); }

/// The same tokens [1, n, channels] for each photo of a batch.
Value for_each_photo(Value tokens, int64_t batch);

/// Attention on what projections gave, scaled as is usual.
Value attention(int64_t heads, Value queries, Value keys, Value values, Value mask = {});

/// With the projections `layer`.q_proj, k_proj, v_proj and o_proj.
Value attend(Network& network, const std::string& layer, int64_t heads, Value to_queries, Value to_keys,
             Value to_values, Value mask = {});

/// Two Linears, `block`.fc1 and fc2.
Value feed_forward(Network& network, const std::string& block, Unary::Function activation, Value x);

/// As many Linears `name`.layers.N as there are, with ReLUs between them.
Value perceptron(Network& network, const std::string& name, Value x);

/// Bilinear, as PyTorch's `interpolate`.
Value interpolate(Value image, int64_t height, int64_t width, bool align_corners = false);

/// Each row divided by its length.
Value to_unit_length(Value rows);

/// A constant [1, rows * columns, channels], by a function of each place.
Value table_over(Graph& graph, const Shape& image,
                 const std::function<double(int64_t y, int64_t x, int64_t channel)>& at);

}  // namespace hexport
