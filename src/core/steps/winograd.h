#pragma once

// A 3x3 convolution by Winograd's method (Lavin and Gray, 2016). Each square of pixels and each kernel becomes 16 or 36
// terms, and each term is a product of its own over the channels. The small form is about as accurate as the plain sum,
// and the large one a few times less.

#include "core/steps/convolution.h"

namespace hexport {

/// Whether it is 3x3, without strides, dilations or groups.
bool suits_winograd(const Convolution& conv);

/// The weights are one matrix [terms * columns in whole panels, channels]. This is the row with one term of a column's
/// kernels. A block of columns has all its terms together, in the order in which they are used.
int64_t winograd_row(Winograd form, int64_t columns, int64_t column, int64_t term);

/// What a tap of the kernel contributes to a term of the weights. Both count along rows.
double winograd_share(Winograd form, int64_t term, int64_t tap);

/// For references: one output, from that matrix's element at each (row, channel).
double winograd_sum(Winograd form, const Convolution& conv, FunctionRef<double(int64_t, int64_t)> weight_at,
                    int64_t columns, const Dims& position, int64_t column);

size_t winograd_scratch(Winograd form, const Convolution& conv, int64_t columns, int workers);
void convolve_winograd(Winograd form, const Convolution& conv, const Product& whole, const Shape& out,
                       const Workspace& workspace);

}  // namespace hexport
