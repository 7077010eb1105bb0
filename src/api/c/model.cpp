#include "api/c/bound_model.h"
#include "api/c/boundary.h"
#include "runtime/sessions/context_file.h"

using namespace hexport;
using namespace hexport::capi;

struct HexportModel {
  BoundModel bound;
};

HexportStatus hexport_model_load(const char* path, const HexportLoadOptions* options, HexportModel** model) {
  return create(model, "model", [&] {
    const Stopwatch loading;
    const LoadOptions settings(options);
    const Bytes bytes = map_file(required(path, "path"));
    return BoundModel(may_be_context(path, bytes) ? open_runnable(path, settings.entry) : BundleFile(bytes, path),
                      settings, loading);
  });
}

HexportStatus hexport_model_load_memory(const void* data, size_t bytes, const HexportLoadOptions* options,
                                        HexportModel** model) {
  return create(model, "model", [&] {
    const Stopwatch loading;
    return BoundModel(bundle_in_memory(data, bytes), LoadOptions(options), loading);
  });
}

void hexport_model_free(HexportModel* model) { delete model; }

HexportStatus hexport_model_info(const HexportModel* model, const HexportModelInfo** info) {
  return guarded([&] { *required(info, "info") = &required(model, "model")->bound.info(); });
}

HexportStatus hexport_model_bind_input(HexportModel* model, const char* name, const void* data, size_t bytes) {
  return guarded([&] {
    const ByteSpan buffer(static_cast<const std::byte*>(required(data, "data")), bytes);
    required(model, "model")->bound.bind_input(required(name, "name"), buffer);
  });
}

HexportStatus hexport_model_bind_output(HexportModel* model, const char* name, void* data, size_t bytes) {
  return guarded([&] {
    const Span<std::byte> buffer(static_cast<std::byte*>(required(data, "data")), bytes);
    required(model, "model")->bound.bind_output(required(name, "name"), buffer);
  });
}

HexportStatus hexport_model_unbind(HexportModel* model) {
  return guarded([&] { required(model, "model")->bound.unbind(); });
}

HexportStatus hexport_model_set_image(HexportModel* model, const HexportImage* image) {
  return hexport_model_set_images(model, &image, 1);
}

HexportStatus hexport_model_set_images(HexportModel* model, const HexportImage* const* images, size_t count) {
  return guarded([&] { required(model, "model")->bound.set_images(images, count); });
}

HexportStatus hexport_model_run(HexportModel* model) {
  return guarded([&] { required(model, "model")->bound.run(); });
}

HexportStatus hexport_model_result(const HexportModel* model, const char* name, const HexportPort** port) {
  return guarded([&] { *required(port, "port") = &required(model, "model")->bound.result(required(name, "name")); });
}

HexportStatus hexport_model_predict(HexportModel* model, const HexportImage* image,
                                    const HexportPredictOptions* options, const HexportPrediction** prediction) {
  return guarded([&] {
    const HexportPredictOptions given = read_sized(options, "options");
    PredictOptions asked{.texts = strings_of(given.texts)};
    if (given.threshold != nullptr) asked.threshold = *given.threshold;
    *required(prediction, "prediction") = &required(model, "model")->bound.predict(image, asked);
  });
}

HexportStatus hexport_model_embed_text(HexportModel* model, const char* text, const HexportPrediction** prediction) {
  return guarded([&] {
    *required(prediction, "prediction") = &required(model, "model")->bound.embed_text(required(text, "text"));
  });
}

HexportStatus hexport_model_timings(const HexportModel* model, const HexportTimings** timings) {
  return guarded([&] { *required(timings, "timings") = &required(model, "model")->bound.timings(); });
}
