# From the bottom up: a folder of src/ may include only those that come before it here.

# No heap, exceptions, RTTI or operating system.
hexport_layer(core/base FREESTANDING)
hexport_layer(core/ops FREESTANDING USES base)
hexport_layer(core/kernels FREESTANDING USES base)
hexport_layer(core/steps FREESTANDING USES ops kernels)
hexport_layer(core/executor FREESTANDING USES steps)
hexport_layer(core/micro FREESTANDING USES executor)

if(HEXPORT_BARE_METAL)
  return()
endif()

hexport_layer(support/common USES base LIBRARIES fmt::fmt)
hexport_layer(support/platform USES common LIBRARIES Threads::Threads ${CMAKE_DL_LIBS})
hexport_layer(support/json USES platform LIBRARIES nlohmann_json::nlohmann_json)
hexport_layer(support/arrays USES json)
hexport_layer(support/onnx USES platform)
hexport_layer(support/archives HOST USES arrays LIBRARIES PkgConfig::zip)

hexport_layer(tasks/vision USES platform LIBRARIES ${PHOTO_LIBRARIES})
hexport_layer(tasks/text USES json LIBRARIES ${TEXT_LIBRARIES})
hexport_layer(tasks/classes HOST USES text)

hexport_layer(runtime/qnn USES platform)
hexport_layer(runtime/sessions USES executor qnn vision arrays)
hexport_layer(runtime/generation USES sessions text)
hexport_layer(runtime/toolkit USES steps common)
hexport_layer(runtime/train USES steps onnx)

hexport_layer(compiler/ir HOST USES steps common)
hexport_layer(compiler/model HOST USES ir generation)
hexport_layer(compiler/passes HOST USES ir)
hexport_layer(compiler/quant HOST USES ir)
hexport_layer(compiler/decoder HOST USES model quant)
hexport_layer(compiler/targets/cpu HOST USES passes quant executor)
hexport_layer(compiler/targets/htp HOST USES passes quant generation)
hexport_layer(compiler/bundle HOST USES model cpu htp)
hexport_layer(compiler/simulator HOST USES bundle decoder)
hexport_layer(compiler/pipeline HOST USES simulator archives classes)
hexport_layer(compiler/export HOST COLD USES pipeline onnx)

hexport_layer(models/fetch HOST USES archives qnn LIBRARIES CURL::libcurl OpenSSL::Crypto)
hexport_layer(models/import HOST USES model fetch onnx)
hexport_layer(models/intake HOST COLD USES import pipeline)

hexport_layer(api/c USES generation toolkit train simulator)
hexport_layer(api/answers COLD USES generation)
hexport_layer(api/run COLD USES answers)
hexport_layer(api/run_flags COLD USES run LIBRARIES CLI11::CLI11)
hexport_layer(api/report HOST COLD USES pipeline LIBRARIES OpenSSL::Crypto)
hexport_layer(api/jobs HOST COLD USES run report export intake train)
hexport_layer(api/device HOST COLD USES fetch sessions)
hexport_layer(api/deploy HOST COLD USES jobs device)
hexport_layer(api/job_flags HOST COLD USES run_flags deploy)

hexport_layer(apps/runner COLD USES run_flags)
hexport_layer(apps/cli HOST COLD USES runner job_flags)
