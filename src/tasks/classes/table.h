#pragma once

#include "support/common/tensor.h"
#include "support/platform/file.h"

namespace hexport {

/// Examples in the rows of a CSV file: numbers, and one column to predict from them.
struct Table {
  Tensor features;                   ///< f32 [rows, columns].
  std::vector<std::string> answers;  ///< As text, with a point for any decimal mark.
  std::string predicted;             ///< That column's heading, or else its number from 1.
};

bool is_table(const Path& path);

/// `predicted` names a column, as above. By default it is the one called label, class or target, or else the last.
Table read_table(const Path& path, const std::string& predicted);

/// None unless all of the text is a finite number.
std::optional<double> number_in(std::string_view cell);

}  // namespace hexport
