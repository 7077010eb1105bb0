#pragma once

#include "compiler/model/import_options.h"
#include "compiler/model/model.h"

namespace hexport {

struct ShapeChoice {
  std::map<std::string, Shape> shapes;
  std::string name;  ///< Empty if it is the only one.
};

/// One for each entry, the smallest first. Names that were given several shapes take them in step.
std::vector<ShapeChoice> shape_choices(const ImportOptions& options);

/// Lets networks that differ in one length take shorter inputs, if padding with zeros is seen to change no result. That
/// is so where a mask hides the padding, or where no token sees a later one.
void allow_padding(std::vector<Component>& networks);

}  // namespace hexport
