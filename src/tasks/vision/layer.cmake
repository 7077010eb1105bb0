# At -O2, GCC 12 leaves loops of unknown length scalar, and these run over every pixel of every frame.
set_source_files_properties(tasks/vision/frame.cpp tasks/vision/preprocess.cpp tasks/vision/resample.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
set_source_files_properties(tasks/vision/letterbox.cpp tasks/predictions/maps.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
