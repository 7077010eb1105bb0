# It runs over a whole vocabulary for each token of a reply that has a schema.
set_source_files_properties(tasks/text/grammar/token_masks.cpp
  PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2>;-ftree-vectorize")
