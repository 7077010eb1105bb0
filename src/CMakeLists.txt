# The core: no heap, exceptions, RTTI or operating system.
hexport_layer(base FREESTANDING)
hexport_layer(ops FREESTANDING USES base)
hexport_layer(kernels FREESTANDING USES base)
hexport_layer(steps FREESTANDING USES ops kernels)
hexport_layer(runtime FREESTANDING USES steps)

# The runtime: what ships on a device.
hexport_layer(support USES base LIBRARIES fmt::fmt)
hexport_layer(platform USES support LIBRARIES Threads::Threads ${CMAKE_DL_LIBS})
hexport_layer(qnn USES platform)
hexport_layer(vision USES platform LIBRARIES ${PHOTO_LIBRARIES})
hexport_layer(arrays USES platform)
hexport_layer(engine USES runtime qnn vision arrays)
hexport_layer(runner USES engine LIBRARIES CLI11::CLI11 nlohmann_json::nlohmann_json)

if(NOT HEXPORT_TOOLCHAIN)
  return()
endif()

# The toolchain.
hexport_layer(formats USES arrays LIBRARIES nlohmann_json::nlohmann_json PkgConfig::zip)
hexport_layer(fetch USES formats qnn LIBRARIES CURL::libcurl OpenSSL::Crypto)
hexport_layer(graph USES steps support)
hexport_layer(import USES graph fetch vision)
hexport_layer(passes USES graph)
hexport_layer(quant USES graph)
hexport_layer(targets/cpu USES passes quant runtime)
hexport_layer(targets/htp USES passes quant qnn)
hexport_layer(compiler USES import targets/cpu targets/htp engine)
hexport_layer(export USES compiler)
hexport_layer(report USES compiler)
hexport_layer(device USES fetch engine)
hexport_layer(cli USES report export runner device)
