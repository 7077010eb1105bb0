/* hexport's runtime, for C99 and later: run bundles, generate text, train small networks, and compute in INT8.
 *
 * These rules hold for every call, unless it says otherwise.
 *
 * Errors     A call returns a status, and after a failure hexport_last_error() says why. Nothing throws, aborts or
 *            prints. A pointer must not be NULL. A call that makes a handle sets it to NULL if it fails.
 * Ownership  A call only borrows what it is given, until it returns. What it gives back belongs to the handle that it
 *            came from. A handle is the caller's, to be freed once; freeing NULL does nothing.
 * Threads    Different handles are independent. One handle may pass between threads, but serves one call at a time.
 * Structs    One that the caller fills starts with `struct_size`. Zero it, set that to its sizeof, and then set what
 *            you need: zero is every field's default, and NULL stands for options that are all zero. Later versions
 *            only add fields at the end, there and in what the library gives by pointer.
 * Arrays     They are dense and row-major, and need no alignment beyond their elements'.
 * Text       It is UTF-8, and ends in a 0.
 */
#ifndef HEXPORT_HEXPORT_H
#define HEXPORT_HEXPORT_H

#include <stddef.h>
#include <stdint.h>

#define HEXPORT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ------------------------------------------------------------------------------------------------------ */

typedef enum HexportStatus {
  HEXPORT_OK = 0,
  HEXPORT_FAILED = 1,           /* A file, the model or the NPU is at fault. */
  HEXPORT_INVALID_ARGUMENT = 2, /* The call makes no sense: a null pointer, an unknown name, a number out of range. */
  HEXPORT_BUFFER_TOO_SMALL = 3,
  HEXPORT_OUT_OF_MEMORY = 4
} HexportStatus;

/* Why this thread's latest failed call failed: the thing and the cause, and on further lines perhaps the way out. It is
 * never NULL, and is valid until another call fails on this thread. Any thread may call it at any time. */
HEXPORT_API const char* hexport_last_error(void);

/* The library's version, as "1.2.3". It is always valid, and any thread may call it at any time. */
HEXPORT_API const char* hexport_version(void);

/* ---- What models and chats share --------------------------------------------------------------------------------- */

/* Each list ends in NULL, and may itself be NULL. */
typedef struct HexportLoadOptions {
  size_t struct_size;
  size_t threads; /* For the CPU's work, with the caller's. By default, one for each core. */

  /* For a model: one of its sizes, as "1280x720", or of a context binary's graphs. By default the first. */
  const char* entry;

  /* The NPU's flags of `hexport run`, without their dashes: "performance=balanced", "npu=1", "plain-buffers". With
   * "cpus=4-7", the thread that loads stays on those CPUs too. */
  const char* const* npu_settings;

  const char* const* plugins;     /* Libraries with a model's custom operators: see plugin.h. None is ever unloaded. */
  const char* const* op_packages; /* The same for the NPU, each as "LIBRARY:PROVIDER". */

  /* As --backend. By default a bundle runs where it was compiled for; "cpu" and "htp" insist on that. With "sim" an
   * NPU's bundle runs in hexport's simulator, which a library that is built for a device lacks. */
  const char* backend;
} HexportLoadOptions;

typedef enum HexportBackend {
  HEXPORT_BACKEND_CPU = 0,
  HEXPORT_BACKEND_HTP = 1, /* The NPU. On x86-64 Qualcomm's emulator stands in for it, whose times are no NPU's. */
  HEXPORT_BACKEND_SIM = 2  /* hexport's simulator of the NPU's arithmetic. */
} HexportBackend;

typedef enum HexportImageFormat {
  HEXPORT_IMAGE_FILE = 0, /* A JPEG, PNG, WebP, TIFF, BMP or PPM, which is turned upright. */
  HEXPORT_IMAGE_RGB = 1,  /* Three bytes a pixel. */
  HEXPORT_IMAGE_NV12 = 2, /* A plane of luma, and then one with a pair of differences for each 2x2 pixels. */
  HEXPORT_IMAGE_BGR = 3,  /* As OpenCV has it. */
  HEXPORT_IMAGE_YUYV = 4, /* Four bytes, in that order, for each two pixels of a row. */
  HEXPORT_IMAGE_UYVY = 5
} HexportImageFormat;

/* How luma and differences stand for colours. Black is 16 and white 235, or in the full range 0 and 255. */
typedef enum HexportColours {
  HEXPORT_BT601 = 0,
  HEXPORT_BT709 = 1,
  HEXPORT_BT601_FULL = 2,
  HEXPORT_BT709_FULL = 3
} HexportColours;

/* A photo, or a camera's frame, of any size. */
typedef struct HexportImage {
  size_t struct_size;
  const char* path; /* The file that holds it, or else... */
  const void* data; /* the memory. */
  size_t bytes;
  HexportImageFormat format;

  /* For frames alone. */
  HexportColours colours;
  size_t width, height;
  size_t stride;        /* Bytes from one row to the next, and after the last. By default there is no padding. */
  size_t chroma_offset; /* Bytes from the start to the second plane. By default it follows the first. */
} HexportImage;

/* ---- Models ------------------------------------------------------------------------------------------------------ */

/* One entry of a bundle, with its memory and threads, loaded where it was compiled for. Nothing falls back. */
typedef struct HexportModel HexportModel;

typedef enum HexportDType {
  HEXPORT_F32 = 1,
  HEXPORT_F16 = 2,
  HEXPORT_BF16 = 3,
  HEXPORT_F64 = 4,
  HEXPORT_I8 = 5,
  HEXPORT_U8 = 6,
  HEXPORT_I16 = 7,
  HEXPORT_U16 = 8,
  HEXPORT_I32 = 9,
  HEXPORT_I64 = 10,
  HEXPORT_BOOL = 11 /* A byte that is 0 or 1. */
} HexportDType;

/* An input or an output, in the source model's layout. This struct never grows. */
typedef struct HexportPort {
  const char* name;
  HexportDType dtype;
  size_t rank;
  const int64_t* shape;
  size_t bytes;
} HexportPort;

typedef struct HexportModelInfo {
  const char* target; /* As `hexport compile` took it. */
  HexportBackend backend;
  int emulated; /* 1 if that is the emulator, and otherwise 0. */
  const HexportPort* inputs;
  size_t input_count;
  const HexportPort* outputs;
  size_t output_count;
  const char* const* labels; /* The classes' names. */
  size_t label_count;
  size_t image_width, image_height; /* What an image is resized to. 0 if the model takes none. */
  const char* task;                 /* "tensors", "classify", "detect", "segment", "depth" or "embed". */
} HexportModelInfo;

/* Milliseconds of wall time; 0 for what has not happened yet. */
typedef struct HexportTimings {
  double load_ms;
  double preprocess_ms; /* Of the latest image, with its decoding. */
  double run_ms;        /* Of the latest run, with the copying of its buffers. */
} HexportTimings;

/* Loads and checks a bundle, or a QNN context binary. The file is mapped: do not write to it while the model lives. */
HEXPORT_API HexportStatus hexport_model_load(const char* path, const HexportLoadOptions* options, HexportModel** model);

/* The same for a bundle in memory, which must stay there, unchanged, until the model is freed. Models may share it. It
 * is used in place if it is aligned to 64 bytes, and otherwise copied. */
HEXPORT_API HexportStatus hexport_model_load_memory(const void* data, size_t bytes, const HexportLoadOptions* options,
                                                    HexportModel** model);

HEXPORT_API void hexport_model_free(HexportModel* model);

/* What it gives lives as long as the model, and never changes. Any thread may call it, even during a run. */
HEXPORT_API HexportStatus hexport_model_info(const HexportModel* model, const HexportModelInfo** info);

/* Has every later run read an input from this buffer, which has just the port's bytes. The model keeps the pointer
 * until the input is given anew or unbound, and uses it only during runs. */
HEXPORT_API HexportStatus hexport_model_bind_input(HexportModel* model, const char* name, const void* data,
                                                   size_t bytes);

/* Has every later run write an output to this buffer, which has at least the port's bytes. The pointer is kept in the
 * same way. It may be an input's buffer too, which carries a state from run to run. */
HEXPORT_API HexportStatus hexport_model_bind_output(HexportModel* model, const char* name, void* data, size_t bytes);

/* Forgets all buffers, and the image. */
HEXPORT_API HexportStatus hexport_model_unbind(HexportModel* model);

/* Makes the model's one input from an image, by the bundle's preprocessing, for every later run. */
HEXPORT_API HexportStatus hexport_model_set_image(HexportModel* model, const HexportImage* image);

/* The same for a model that was compiled with --batch, from at least one image and at most a batch. Copies of the last
 * image fill the batch, as copies of the one image do after hexport_model_set_image. */
HEXPORT_API HexportStatus hexport_model_set_images(HexportModel* model, const HexportImage* const* images,
                                                   size_t count);

/* Runs once, and returns when the outputs that are bound are written. Every input must have been given. */
HEXPORT_API HexportStatus hexport_model_run(HexportModel* model);

/* An output as the latest run gave it. Where a shape depends on the data, as a detector's number of boxes can, the
 * model's info has the largest, and a run writes only this port's bytes. What it gives lives as long as the model,
 * whose later runs update it. */
HEXPORT_API HexportStatus hexport_model_result(const HexportModel* model, const char* name, const HexportPort** port);

/* What it gives lives as long as the model, whose later calls update it. */
HEXPORT_API HexportStatus hexport_model_timings(const HexportModel* model, const HexportTimings** timings);

/* ---- Predictions: a model's answers, in the terms of its task --------------------------------------------------- */

/* A class, or one of the texts that a photo was matched with. This struct never grows, and nor does the next. */
typedef struct HexportClass {
  size_t index;
  const char* label;
  float probability;
} HexportClass;

typedef struct HexportDetection {
  size_t index;
  const char* label;
  float score;
  float box[4]; /* Left, top, right and bottom, in the pixels of the upright photo. */
} HexportDetection;

/* What does not belong to the model's task is NULL, or 0. */
typedef struct HexportPrediction {
  const HexportClass* top; /* The best five, in order. */
  size_t top_count;
  const HexportDetection* detections; /* The best first. */
  size_t detection_count;
  size_t width, height; /* Of the upright photo, and so of the mask and the depth, which go row by row. */
  const uint16_t* mask; /* Each pixel's class. */
  const float* depth;
  const float* embedding;
  size_t embedding_size;
  int truncated; /* 1 if a text was longer than the model takes, and was cut. */
} HexportPrediction;

typedef struct HexportPredictOptions {
  size_t struct_size;
  const float* threshold;   /* The score that a box must exceed. By default it is 0.5, or for YOLO 0.25. */
  const char* const* texts; /* For SigLIP and CLIP: those to match the photo with, and then NULL. */
} HexportPredictOptions;

/* Sets the image, runs, and decodes the outputs. Texts are embedded again only if they differ from the last call's.
 * What it gives lasts until the model's next prediction. `options` may be NULL. */
HEXPORT_API HexportStatus hexport_model_predict(HexportModel* model, const HexportImage* image,
                                                const HexportPredictOptions* options,
                                                const HexportPrediction** prediction);

/* The same for the embedding of a text in UTF-8. It takes the shortest entry that fits, whichever was loaded, and
 * writes to no buffer that is bound. */
HEXPORT_API HexportStatus hexport_model_embed_text(HexportModel* model, const char* text,
                                                   const HexportPrediction** prediction);

/* ---- Chats ------------------------------------------------------------------------------------------------------- */

/* A language model, loaded where it was compiled for, with one conversation. */
typedef struct HexportChat HexportChat;

/* Each is the flag of its name in `hexport generate`, but zeros take the likeliest token. To sample as the model asks,
 * start from a copy of its info's `defaults`. */
typedef struct HexportChatOptions {
  size_t struct_size;
  const char* system;        /* In place of the template's own system prompt. */
  const char* chat_template; /* A family, or a .jinja or JSON file. By default the model's own, or else `raw`. */
  int raw;                   /* Unless 0, messages are continued as they stand, with no template. */
  int no_thinking;           /* Unless 0, a model that would think first answers at once. */
  double temperature;
  size_t top_k;     /* By default, any number of tokens. */
  double top_p;     /* By default, 1. */
  uint64_t seed;    /* Equal seeds give equal conversations. */
  size_t max_tiles; /* Of each image. By default, as many as the model's processor cuts. */
  double min_p;
  double repetition_penalty; /* By default, 1. */
  double presence_penalty;
  double frequency_penalty;
  const char* const* stop; /* Texts before which a reply ends. The list ends in NULL, or is NULL. */
  const char* schema;      /* The text of a JSON schema, under which each reply will be valid. */
  const char* tools;       /* The text of a JSON list of the functions that the model may call. */
  const char* tool_choice; /* "auto", which is the default, "none", "required" or a function's name. */
  size_t top_logprobs;     /* With `logprobs`, how many of the likeliest tokens to score beside each token. */
  int logprobs;            /* Unless 0, each token of a reply is scored. */
  int drop_turns;          /* Unless 0, the oldest turns are forgotten when the context is full. */
} HexportChatOptions;

typedef struct HexportChatInfo {
  const char* target; /* As `hexport compile` took it. */
  HexportBackend backend;
  int emulated;                       /* 1 if that is the emulator, and otherwise 0. */
  int takes_images;                   /* 1 for a vision-language model, and otherwise 0. */
  size_t context;                     /* The most tokens that a conversation can have. */
  size_t lora_rank;                   /* The most that an adapter can have: `compile --lora-rank`. */
  const HexportChatOptions* defaults; /* With the sampling that the model's generation_config.json asks for, if any. */
} HexportChatInfo;

/* One turn of the user's, and how to answer it. */
typedef struct HexportMessage {
  size_t struct_size;
  const char* text;
  const HexportImage* const* images; /* At its "<image>" marks, or first. The list ends in NULL, or is NULL. */
  size_t max_tokens;                 /* Of the reply. By default, what the context has room for. */

  /* Called on the caller's thread with each piece of the reply, in whole characters. It must not use the chat. Return 0
   * to go on, and else to end the reply here. */
  int (*on_text)(const char* text, size_t bytes, void* user_data);
  void* user_data;

  /* In place of `text` and `images`: the text of a JSON list of messages with any roles, as Transformers takes them.
   * They may be earlier turns, or the results of tools. */
  const char* messages;
} HexportMessage;

/* Why a reply ended. */
typedef enum HexportStop {
  HEXPORT_STOP_TOKEN = 0,
  HEXPORT_STOP_MAX_TOKENS = 1,
  HEXPORT_STOP_CONTEXT_FULL = 2,
  HEXPORT_STOP_CANCELLED = 3,
  HEXPORT_STOP_TEXT = 4
} HexportStop;

typedef struct HexportToolCall {
  const char* name;
  const char* arguments; /* A JSON object. */
} HexportToolCall;

typedef struct HexportTokenScore {
  int32_t token;
  float logprob;     /* The natural logarithm of its probability, before any penalty or temperature. */
  const char* bytes; /* They may be part of a character, and no 0 follows them. */
  size_t byte_count;
} HexportTokenScore;

typedef struct HexportReply {
  const char* text;
  size_t text_bytes;     /* Before the last 0. A model can write others. */
  const int32_t* tokens; /* With the stop token, if one ended it. */
  size_t token_count;
  HexportStop stop;
  size_t prompt_tokens;              /* All that came before it, with the earlier turns... */
  size_t cached_tokens;              /* and how many of those did not have to be read again. */
  double encode_ms;                  /* For the images. */
  double prefill_ms;                 /* From there to the first token. */
  double decode_ms;                  /* From there to the last, without the time in `on_text`. */
  const HexportToolCall* tool_calls; /* They stand in the text too, in the model's own notation. */
  size_t tool_call_count;
  const HexportTokenScore* scores; /* For each token its own, and then `top_logprobs` of the likeliest in its place. */
  size_t score_count;
  size_t dropped_turns; /* To make room for this reply. */
} HexportReply;

/* As for a model. The conversation starts with the model's `defaults`. */
HEXPORT_API HexportStatus hexport_chat_load(const char* path, const HexportLoadOptions* options, HexportChat** chat);
HEXPORT_API HexportStatus hexport_chat_load_memory(const void* data, size_t bytes, const HexportLoadOptions* options,
                                                   HexportChat** chat);

HEXPORT_API void hexport_chat_free(HexportChat* chat);

/* What it gives lives as long as the chat, and never changes. Any thread may call it, even during a reply. */
HEXPORT_API HexportStatus hexport_chat_info(const HexportChat* chat, const HexportChatInfo** info);

/* Forgets what has been said, and goes on with these options, or with NULL the model's `defaults`. The adapter in use
 * stays. */
HEXPORT_API HexportStatus hexport_chat_start(HexportChat* chat, const HexportChatOptions* options);

/* Answers a message, and adds both to the conversation. If it fails, as when the context has no room for a reply, it
 * adds neither. `reply` may be NULL; what it gets lives until the chat's next reply. */
HEXPORT_API HexportStatus hexport_chat_generate(HexportChat* chat, const HexportMessage* message,
                                                const HexportReply** reply);

/* Reads the LoRA adapter in a folder that PEFT wrote, and keeps it under a name of your choice. `warning` may be NULL.
 * It gets NULL, or a doubt that the adapter is for this model, which lives until the next is attached. */
HEXPORT_API HexportStatus hexport_chat_attach_lora(HexportChat* chat, const char* name, const char* folder,
                                                   const char** warning);

/* From now on adds an attached adapter's update, `scale` times, from 0 to 2; with a name of NULL, none. The
 * conversation stays, and is read again with the next message. */
HEXPORT_API HexportStatus hexport_chat_use_lora(HexportChat* chat, const char* name, float scale);

/* ---- Training ---------------------------------------------------------------------------------------------------- */

/* This struct never grows. */
typedef struct HexportArray {
  HexportDType dtype;
  size_t rank; /* At most 8. */
  const int64_t* shape;
  const void* data;
  size_t bytes;
} HexportArray;

typedef enum HexportLoss {
  HEXPORT_LOSS_AUTO = 0, /* Cross-entropy for a y of integers or booleans, and squared error for floats. */
  HEXPORT_LOSS_CROSS_ENTROPY = 1,
  HEXPORT_LOSS_SQUARED_ERROR = 2
} HexportLoss;

/* Accuracies are from 0 to 1, and 0 with squared error. This struct never grows. */
typedef struct HexportEpoch {
  size_t number; /* From 1... */
  size_t epochs; /* to this. */
  double training_loss, training_accuracy;
  double validation_loss, validation_accuracy; /* NaN if no example was held out. */
} HexportEpoch;

typedef struct HexportFitOptions {
  size_t struct_size;
  const size_t* hidden; /* The ReLU layers' widths, which end in a 0. By default one layer of 256. */
  HexportLoss loss;
  size_t epochs;             /* By default 12, or as many more as few examples need. */
  size_t batch_size;         /* By default 128. */
  double learning_rate;      /* AdamW's, at its peak. By default 0.002. */
  double weight_decay;       /* By default 0.05; negative for none. */
  double validation;         /* The share of each class to hold out. By default 0.1; negative for none. */
  uint64_t seed;             /* Equal arguments give equal files, on any CPU and with any threads. */
  size_t threads;            /* By default, one for each core. */
  const char* const* labels; /* The classes' names, which end in NULL. */

  /* Called on the caller's thread after each epoch. Return 0 to go on, and else to stop with the best network so far.
   */
  int (*on_epoch)(const HexportEpoch* epoch, void* user_data);
  void* user_data;
} HexportFitOptions;

/* Trains a dense network, and writes it as an ONNX file for `hexport compile`, whole or not at all. x has an example at
 * each index of its first axis, and y as many classes, numbered from 0, or as many numbers or rows of them. `kept`,
 * which may be NULL, gets the epoch whose weights those are: the best on the validation split, or else the last. */
HEXPORT_API HexportStatus hexport_fit(const HexportArray* x, const HexportArray* y, const HexportFitOptions* options,
                                      const char* path, HexportEpoch* kept);

/* ---- The INT8 toolkit --------------------------------------------------------------------------------------------
 *
 * The runtime's kernels, for programs with no bundle. They give the same bits on every CPU. All work on the calling
 * thread, and any number of threads may call them at once, even with one dense layer. An array of no elements may be
 * NULL. An output overlaps no input, unless the call allows that. */

/* A code q stands for (q - zero_point) * scale. This struct never grows. */
typedef struct HexportQuantization {
  float scale;        /* Positive and finite. */
  int32_t zero_point; /* From -128 to 127. */
} HexportQuantization;

typedef enum HexportSymmetry {
  HEXPORT_ASYMMETRIC = 0, /* All 256 codes span the range. */
  HEXPORT_SYMMETRIC = 1   /* The zero point is 0, and the codes run from -127 to 127. */
} HexportSymmetry;

/* Fits the finest codes to the range of some finite values. Zero is always within it, and always exact. For a range
 * that you know, pass its two ends. */
HEXPORT_API HexportStatus hexport_calibrate(const float* x, size_t count, HexportSymmetry symmetry,
                                            HexportQuantization* quantization);

/* q = round(x / scale) + zero_point, with ties to even, clamped to [-128, 127]. NaN becomes -128. */
HEXPORT_API HexportStatus hexport_quantize(const float* x, size_t count, HexportQuantization quantization, int8_t* q);

/* x = (q - zero_point) * scale. */
HEXPORT_API HexportStatus hexport_dequantize(const int8_t* q, size_t count, HexportQuantization quantization, float* x);

/* c [m, n] = (a [m, k] - a_zero_point) x (b [k, n] - b_zero_point), exactly, for any codes. k is at most 32768, so that
 * no sum can overflow. */
HEXPORT_API HexportStatus hexport_gemm(size_t m, size_t n, size_t k, const int8_t* a, int32_t a_zero_point,
                                       const int8_t* b, int32_t b_zero_point, int32_t* c);

typedef enum HexportActivation {
  HEXPORT_IDENTITY = 0,
  HEXPORT_RELU = 1,
  HEXPORT_GELU = 2,
  HEXPORT_GELU_TANH = 3,
  HEXPORT_SILU = 4,
  HEXPORT_SIGMOID = 5,
  HEXPORT_TANH = 6,
  HEXPORT_HARD_SWISH = 7,
  HEXPORT_RELU6 = 8
} HexportActivation;

/* y = activation(x). y may be x. */
HEXPORT_API HexportStatus hexport_activate(HexportActivation activation, const float* x, size_t count, float* y);

/* The softmax of each row of x [rows, columns]. y may be x. */
HEXPORT_API HexportStatus hexport_softmax(const float* x, size_t rows, size_t columns, float* y);

/* y = activation(x * transposed weights + bias), with int8 weights that have a scale for each output. */
typedef struct HexportDense HexportDense;

/* Quantizes finite weights [outputs, inputs], as PyTorch holds them. There are at most 65536 inputs. The bias has a
 * float for each output, or is NULL. */
HEXPORT_API HexportStatus hexport_dense_create(const float* weights, const float* bias, size_t inputs, size_t outputs,
                                               HexportActivation activation, HexportDense** dense);

HEXPORT_API void hexport_dense_free(HexportDense* dense);

/* Quantizes each row of x [rows, inputs] by its own range, and writes y [rows, outputs]. The counts are of floats: that
 * of x gives the rows, and y has room for as many. */
HEXPORT_API HexportStatus hexport_dense_run(const HexportDense* dense, const float* x, size_t x_count, float* y,
                                            size_t y_count);

/* This struct never grows. */
typedef struct HexportModelSize {
  uint64_t parameters;
  uint64_t float_bytes;
  uint64_t int8_bytes; /* With the scales, the bias and the padding. */
} HexportModelSize;

/* The size of some layers together. */
HEXPORT_API HexportStatus hexport_dense_size(HexportDense* const* layers, size_t count, HexportModelSize* size);

#ifdef __cplusplus
}
#endif

#endif
