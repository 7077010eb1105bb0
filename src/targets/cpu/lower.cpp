#include "targets/cpu/lower.h"

namespace hexport::cpu {

Graph lower(Graph graph, Precision /*precision*/) { return graph; }

}  // namespace hexport::cpu
