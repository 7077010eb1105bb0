/* Prints the answer of a bundle's task:  predict MODEL.hxp PHOTO [TEXT...]  or  predict MODEL.hxp --text TEXT */
#include <hexport/hexport.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(HexportStatus status) {
  if (status == HEXPORT_OK) return;
  fprintf(stderr, "error: %s\n", hexport_last_error());
  exit(1);
}

static void print(const HexportPrediction* found) {
  const size_t centre = found->height / 2 * found->width + found->width / 2;
  for (size_t i = 0; i < found->top_count; ++i) printf("%s: %.2f\n", found->top[i].label, found->top[i].probability);
  for (size_t i = 0; i < found->detection_count; ++i) {
    const HexportDetection* each = &found->detections[i];
    printf("%s: %.2f at %.0f %.0f %.0f %.0f\n", each->label, each->score, each->box[0], each->box[1], each->box[2],
           each->box[3]);
  }
  if (found->mask != NULL) printf("class at the centre: %d\n", found->mask[centre]);
  if (found->depth != NULL) printf("depth at the centre: %.3f\n", found->depth[centre]);
  if (found->embedding != NULL)
    printf("embedding: %zu numbers, from %.3f\n", found->embedding_size, found->embedding[0]);
}

int main(int argc, char** argv) {
  if (argc < 3) return fputs("usage: predict MODEL.hxp (PHOTO [TEXT...] | --text TEXT)\n", stderr), 2;

  HexportModel* model = NULL;
  const HexportPrediction* found = NULL;
  check(hexport_model_load(argv[1], NULL, &model));
  if (strcmp(argv[2], "--text") == 0) {
    check(hexport_model_embed_text(model, argv[3], &found));
  } else {
    const HexportImage photo = {.struct_size = sizeof photo, .path = argv[2]};
    const HexportPredictOptions options = {.struct_size = sizeof options, .texts = (const char* const*)&argv[3]};
    check(hexport_model_predict(model, &photo, &options, &found));
  }
  print(found);
  hexport_model_free(model);
  return 0;
}
