"""usage: stored_bundles.py FOLDER [NAME...]

Makes the bundles of tests/format, from tiny seeded models. Each NAME.hxp has a folder NAME, with its inputs and with
cases.json: commands, and what Transformers, PEFT or ONNX Runtime say that they give. Those of a released version of the
format are never made again; this is for the next version's, and for new kinds.
"""

import ctypes
import json
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import peft
import tokenizers
import torch
import transformers
from PIL import Image

import onnx_graphs
import plugins
import references
import task_models
from conftest import PROGRAM, ROOT
from onnx_graphs import node, noise

CHAT_TEMPLATE = (
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
TILE_MARKS = ["<image>", "<fake_token_around_image>", "<global-img>", "<row_1_col_1>", "<row_1_col_2>"]
DECODER = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 64}
DECODER |= {"bos_token_id": None, "pad_token_id": 0, "eos_token_id": 1, "tie_word_embeddings": True}
GREEDY = ["--temperature", "0", "--max-tokens", "16"]

# How far from the reference an output may lie, relative to its length. Each is several times its rounding.
TOLERANCES = {"f32": 1e-4, "int8": 0.05, "w8a16": 0.05}


class Stored:
    def __init__(self, folder, work):
        self.bundle, self.folder, self.work, self.cases = folder.with_suffix(".hxp"), folder, work, []
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)

    def compile(self, model, precision, *flags, target="cpu"):
        command = [PROGRAM, "compile", model, "--target", target, "--precision", precision, "-o", self.bundle, *flags]
        subprocess.run(list(map(str, command)), check=True)

    def expect_outputs(self, arguments, outputs, precision, **more):
        name = f"expected{len(self.cases)}.npz"
        np.savez(self.folder / name, **outputs)
        self.cases.append({"run": arguments, "outputs": name, "tolerance": TOLERANCES[precision], **more})

    def expect_tokens(self, arguments, model, **inputs):
        tokens = model.generate(**inputs, max_new_tokens=16, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        self.cases.append({"generate": [*arguments, *GREEDY], "tokens": tokens.tolist()})


def store_graph(stored, body, precision, *flags, **options):
    model = onnx_graphs.save(stored.work, body)
    x = noise(*(dimension.dim_value for dimension in body.input[0].type.tensor_type.shape.dim))
    np.save(stored.folder / "x.npy", x)
    stored.compile(model, precision, *flags, **options)
    return ["x.npy"], onnx_graphs.runtime_outputs(model, {"x": x}), precision


def operators(stored):
    """Nearly every op that a CPU's program can have in f32."""
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
    nodes = [
        node("Conv", "x dense bias", "a", dilations=[1, 2], **window),
        node("Conv", "x depthwise", "b", group=4, pads=[1] * 4),
        node("Conv", "x x", "c", pads=[1] * 4),
        node("MaxPool", "x", "d", **window),
        node("AveragePool", "x", "e", count_include_pad=1, **window),
        node("Resize", "x _ scales", "f", mode="cubic"),
        node("Pad", "x pads half", "g"),
        node("Slice", "x last first last back", "h"),
        node("Gather", "x order", "i", axis=2),
        node("Concat", "x b", "j", axis=1),
        node("ReduceMean", "x last", "k"),
        node("Expand", "k shape", "l"),
        node("Less", "x b", "less"),
        node("Where", "less x b", "m"),
        node("ArgMax", "x", "place", axis=1),
        node("Cast", "place", "n", to=onnx.TensorProto.FLOAT),
        node("LayerNormalization", "x gain gain", "o"),
        node("Softmax", "x", "p"),
        node("MatMul", "x b", "q"),
        node("MatMul", "x matrix", "product"),
        node("Gelu", "product", "r"),
        node("Clip", "x _ half", "s"),
        node("QuantizeLinear", "x half zero", "codes"),
        node("DequantizeLinear", "codes half zero", "t"),
        node("Atan", "x", "u"),
    ]
    weights = {"dense": noise(3, 4, 3, 2), "bias": noise(3), "depthwise": noise(4, 1, 3, 3), "matrix": noise(4, 5)}
    numbers = {"scales": [1.0, 1.0, 1.5, 0.5], "pads": [0, 0, 1, 0, 0, 0, 0, 2], "half": 0.5, "zero": np.uint8(9)}
    numbers |= {"first": [0], "last": [3], "back": [-2], "order": [3, 0, 2], "shape": [1, 4, 4, 2], "gain": noise(4)}
    body = onnx_graphs.graph(nodes, {"x": [1, 4, 4, 4]}, " ".join("abcdefghijklmnopqrstu"), **weights, **numbers)
    stored.expect_outputs(*store_graph(stored, body, "f32"))


def convolutions(stored):
    """Wide enough for Winograd's method."""
    body = onnx_graphs.graph([node("Conv", "x w", pads=[1] * 4)], {"x": [1, 16, 10, 10]}, w=noise(16, 16, 3, 3))
    stored.expect_outputs(*store_graph(stored, body, "f32"))


def byte_images(stored):
    """Convolutions that pass bytes to each other, from an input of bytes."""
    nodes = [
        node("Conv", "x first", "a", pads=[1] * 4),
        node("Conv", "a widen", "b"),
        node("Conv", "b depthwise", "c", group=32, pads=[1] * 4, strides=[2, 2]),
        node("MaxPool", "c", "d", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", "d narrow", "e"),
        node("Abs", "e", "f"),
        node("Conv", "f last", "g"),
        node("Conv", "g last"),
    ]
    shapes = {"first": (8, 1, 3, 3), "widen": (32, 8, 1, 1), "depthwise": (32, 1, 3, 3), "narrow": (2, 32, 1, 1)}
    weights = {name: noise(*shape) / 3 for name, shape in shapes.items()}
    body = onnx_graphs.graph(nodes, {"x": [1, 1, 24, 24]}, **weights, last=np.eye(2, dtype="f")[..., None, None])
    np.save(stored.work / "data.npy", np.concatenate([noise(1, 1, 24, 24), noise(7, 1, 24, 24)]))
    flags = "--calibrate", stored.work / "data.npy", "--byte-inputs"
    stored.expect_outputs(*store_graph(stored, body, "int8", *flags, target="cortex-m4"))


def large_images(stored):
    """Large enough for the larger of Winograd's forms, and for a depthwise step to do the product before it."""
    nodes = [
        node("Resize", "x _ scales", "large"),
        node("Conv", "large widen", "a"),
        node("Conv", "a depthwise", "b", group=16, pads=[1] * 4, strides=[3, 3]),
        node("Conv", "b w", "c"),
        node("MaxPool", "c", kernel_shape=[4, 4], strides=[4, 4]),
    ]
    weights = {"widen": noise(16, 2, 1, 1), "depthwise": noise(16, 1, 3, 3), "w": noise(16, 16, 3, 3)}
    body = onnx_graphs.graph(nodes, {"x": [1, 2, 8, 8]}, scales=[1.0, 1.0, 8.0, 8.0], **weights)
    stored.expect_outputs(*store_graph(stored, body, "f32"))


def attention(stored):
    """With enough tokens and channels that attention runs in integers."""
    nodes = [
        node("Transpose", "x", "keys", perm=[0, 1, 3, 2]),
        node("MatMul", "x keys", "products"),
        node("Mul", "products scale", "scores"),
        node("Softmax", "scores", "weights"),
        node("MatMul", "weights x"),
    ]
    body = onnx_graphs.graph(nodes, {"x": [1, 1, 128, 32]}, scale=0.125)
    stored.expect_outputs(*store_graph(stored, body, "int8", "--calibrate", stored.folder / "x.npy"))


def blank_contexts(stored):
    """Puts zeros in place of the context binaries, which hold words of Qualcomm's compiler."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    xxh3.argtypes, xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64], ctypes.c_uint64

    def checksum(part, seed=0):
        return struct.pack("<Q", xxh3(part, len(part), seed))

    data = stored.bundle.read_bytes()
    version, metadata_size = struct.unpack_from("<II", data, 8)
    end = 64 + metadata_size
    metadata, sections = data[64:end], bytearray(data[end:])
    (stored.work / "metadata.bin").write_bytes(metadata)
    flags = "--json", "--strict-json", "--defaults-json", "--raw-binary"
    subprocess.run(
        ["flatc", *flags, ROOT / "src/core/executor/bundle.fbs", "--", "metadata.bin"], cwd=stored.work, check=True
    )
    fields = json.loads(re.sub(r"\binf\b", "Infinity", (stored.work / "metadata.json").read_text()))
    for index in {callee["npu"]["section"] for callee in fields["callees"] if "npu" in callee}:
        section = fields["sections"][index]
        blank = bytes(section["size"])
        sections[section["offset"] : section["offset"] + section["size"]] = blank
        metadata = metadata.replace(struct.pack("<Q", section["checksum"]), checksum(blank))
    stored.bundle.write_bytes(data[:24] + checksum(metadata, version - 1) + data[32:64] + metadata + sections)


def npu(stored):
    """All that is hexport's own in a bundle for an NPU, which is enough for the simulator."""
    nodes = [node("Gemm", "x w b", "h"), node("Relu", "h")]
    body = onnx_graphs.graph(nodes, {"x": [1, 16]}, w=noise(16, 8), b=noise(8))
    np.save(stored.work / "calibration.npy", noise(64, 1, 16))
    flags = "--calibrate", stored.work / "calibration.npy"
    arguments, outputs, precision = store_graph(stored, body, "w8a16", *flags, target="iq-9075")
    blank_contexts(stored)
    stored.expect_outputs([*arguments, "--backend", "sim"], outputs, precision)


def save_photo(stored):
    references.make_photo(1, (24, 12)).save(stored.folder / "photo.png")
    return stored.folder / "photo.png"


def classifier(stored):
    """Photos with a crop, and labels, in int8."""
    sizes = {"embedding_size": 16, "hidden_sizes": [16], "depths": [1], "layer_type": "basic"}
    config = transformers.ResNetConfig(**sizes, id2label=dict(enumerate(["ant", "bee", "crème brûlée"])))
    model = references.randomize(transformers.ResNetForImageClassification(config))
    model.save_pretrained(stored.work)
    transformers.ConvNextImageProcessor(size={"shortest_edge": 16}, crop_pct=0.8).save_pretrained(stored.work)
    stored.compile(stored.work, "int8")
    outputs = references.outputs(model, references.pixels(stored.work, save_photo(stored)))
    stored.expect_outputs(["photo.png"], outputs, "int8", label=config.id2label[int(outputs["logits"].argmax())])


def two_sizes(stored):
    """A DINOv3 with two entries over one set of weights, in int8."""
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
    config = transformers.DINOv3ViTConfig(**sizes, patch_size=4, image_size=8, num_register_tokens=1)
    model = references.randomize(transformers.DINOv3ViTModel(config))
    model.save_pretrained(stored.work)
    transformers.DINOv3ViTImageProcessor(size={"height": 8, "width": 8}).save_pretrained(stored.work)
    stored.compile(stored.work, "int8", "--size", "8x8", "--size", "16x8")
    for width in 8, 16:
        pixels = references.pixels(stored.work, save_photo(stored), size={"height": 8, "width": width})
        stored.expect_outputs(["photo.png", "--size", f"{width}x8"], references.outputs(model, pixels), "int8")


def make_tokenizer(special=()):
    """It knows small letters, spaces and line ends."""
    words = ["<|im_start|>", "<|im_end|>", *special, *"abcdefghijklmnopqrstuvwxyzĠĊ", "at", "Ġc"]
    pairs = tokenizers.models.BPE({word: at for at, word in enumerate(words)}, [("a", "t"), ("Ġ", "c")])
    tokenizer = tokenizers.Tokenizer(pairs)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens(words[: 2 + len(special)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=words[0])


def store_talker(stored, precision, *flags, target="cpu", backend="cpu"):
    """With a chat template. It knows two replies by heart, so that rounding does not change a token."""
    tokenizer = make_tokenizer()
    tokenizer.chat_template = CHAT_TEMPLATE
    torch.manual_seed(0)
    config = transformers.Qwen3Config(**DECODER, vocab_size=32, hidden_size=64, intermediate_size=64, head_dim=32)
    model = transformers.Qwen3ForCausalLM(config)

    replies = {"who sat": "a black cat", "where": "on that mat"}
    prompts = {
        question: tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True)
        for question in replies
    }
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    for question, reply in [*replies.items()] * 150:
        tokens = torch.tensor([prompts[question]["input_ids"] + tokenizer.encode(reply + "<|im_end|>")])
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.eval().save_pretrained(stored.work)
    tokenizer.save_pretrained(stored.work)

    (stored.work / "text.txt").write_text("who sat on that mat\na black cat sat where\n" * 40)
    stored.compile(stored.work, precision, "--calibrate", stored.work / "text.txt", *flags, target=target)
    for question, prompt in prompts.items():
        arguments = ["--prompt", question, "--backend", backend]
        stored.expect_tokens(arguments, model, **{name: torch.tensor([row]) for name, row in prompt.items()})


def language_model_int4(stored):
    store_talker(stored, "int4", "--context", 48)


def language_model_int8(stored):
    store_talker(stored, "int8", "--context", 48)


def language_model_npu(stored):
    store_talker(stored, "w4a16", "--context", 64, "--variants", "1,32", target="iq-9075", backend="sim")
    blank_contexts(stored)


def save_vlm(folder):
    photos = transformers.Idefics3ImageProcessorPil(size={"longest_edge": 16}, max_image_size={"longest_edge": 8})
    processor = transformers.Idefics3Processor(photos, make_tokenizer(TILE_MARKS), image_seq_len=1)
    processor.save_pretrained(folder)
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    text = DECODER | {"model_type": "llama", "vocab_size": 40, "hidden_size": 16, "intermediate_size": 16}
    config = transformers.Idefics3Config(
        vision_config=vision | {"image_size": 8, "patch_size": 4}, text_config=text, image_token_id=2, pad_token_id=0
    )
    model = references.randomize(transformers.Idefics3ForConditionalGeneration(config))
    model.save_pretrained(folder)
    return model, processor


def vision_and_adapters(stored):
    """A vision-language model in f32, with room for an adapter."""
    model, processor = save_vlm(stored.work)
    stored.compile(stored.work, "f32", "--context", 48, "--lora-rank", 2, "--lora-modules", "v_proj,down_proj")
    photo = transformers.image_utils.load_image(str(save_photo(stored)))
    inputs = processor(text="<image>a cat", images=[photo], return_tensors="pt")
    arguments = ["--raw", "--image", "photo.png", "--prompt", "a cat"]
    stored.expect_tokens(arguments, model, **inputs)

    settings = peft.LoraConfig(r=2, target_modules=r".*text_model.*\.(v|down)_proj", init_lora_weights=False)
    adapted = peft.get_peft_model(model, settings).eval()
    adapted.save_pretrained(stored.folder / "adapter")
    (stored.folder / "adapter/README.md").unlink()
    (stored.folder / "adapter/adapter_config.json").write_text(json.dumps({"lora_alpha": settings.lora_alpha}) + "\n")
    stored.expect_tokens([*arguments, "--lora", "adapter"], adapted, **inputs)


def custom_op(stored):
    """With the operator of examples/custom_op, whose plug-in the test builds."""
    snake = node("Snake", "x", domain="com.example", alpha=1.5)
    body = onnx_graphs.graph([snake], {"x": [2, 8]}, [onnx_graphs.port("y", [2, 8])])
    opsets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.example", 1)]
    onnx.save(onnx.helper.make_model(body, opset_imports=opsets), stored.work / "snake.onnx")
    np.save(stored.folder / "x.npy", x := noise(2, 8))
    stored.compile(stored.work / "snake.onnx", "f32", "--plugin", plugins.build_example(stored.work))
    stored.expect_outputs(["x.npy"], {"y": x + np.sin(1.5 * x) ** 2 / 1.5}, "f32", plugin=True)


def choices(stored):
    """The ops that choose, index, sample and transform, and a tail whose length varies."""
    nodes = [
        node("Conv", "x w", "h"),
        node("TopK", "h two", "a places"),
        node("ScatterElements", "x places a", "b", axis=3),
        node("Transpose", "a", "grid", perm=[0, 2, 1, 3]),
        node("GridSample", "x grid", "c"),
        node("RoiAlign", "x regions first", "d"),
        node("InstanceNormalization", "x gain gain", "e"),
        node("DFT", "a", "f"),
        node("Reshape", "h rows", "boxes"),
        node("Slice", "boxes first one two", "column"),
        node("Transpose", "column", "scores", perm=[0, 2, 1]),
        node("NonMaxSuppression", "boxes scores nine", "kept"),
        node("Cast", "kept", "g", to=onnx.TensorProto.FLOAT),
        node("Relu", "h", "positive"),
        node("NonZero", "positive", "where"),
        node("Cast", "where", "i", to=onnx.TensorProto.FLOAT),
    ]
    numbers = {"first": [0], "one": [1], "two": [2], "nine": [9], "rows": [1, 16, 4], "regions": [[0.5, 0.0, 3.0, 2.5]]}
    body = onnx_graphs.graph(
        nodes, {"x": [1, 4, 4, 4]}, " ".join("abcdefgi"), w=noise(4, 4, 1, 1) / 2, gain=noise(4), **numbers
    )
    stored.expect_outputs(*store_graph(stored, body, "f32"))


def detector(stored):
    """A letterbox, and a row for each box. Its one box, the input's middle half, is as high as the photo."""
    nodes = [
        node("ReduceMean", "x axes", "mean", keepdims=0),
        node("Mul", "mean only", "score"),
        node("Add", "score row"),
    ]
    numbers = {"axes": [1, 2, 3], "only": [[[0.0, 0, 0, 0, 1, 0]]], "row": [[[6.0, 6, 18, 18, 0, 1]]]}
    (stored.work / "names.txt").write_text("ant\nbee\n")
    model = onnx_graphs.save(stored.work, onnx_graphs.graph(nodes, {"x": [1, 3, 24, 24]}, **numbers))
    stored.compile(model, "f32", "--task", "detect", "--labels", stored.work / "names.txt", "--resize", "letterbox")
    pixels = np.pad(np.array(Image.open(save_photo(stored))), [(6, 6), (0, 0), (0, 0)], constant_values=114)
    outputs = onnx_graphs.runtime_outputs(model, {"x": pixels.transpose(2, 0, 1)[None].astype("f") / 255})
    stored.expect_outputs(["photo.png"], outputs, "f32", detection=["bee", [6, 0, 18, 12]])


def texts(stored):
    """An encoder with its WordPiece tokenizer."""
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1, "intermediate_size": 8}
    model = references.randomize(
        transformers.BertModel(transformers.BertConfig(vocab_size=90, max_position_embeddings=24, **sizes))
    )
    tokenizer, text = task_models.tokenizer_of("bert"), task_models.TEXTS[0]
    model.save_pretrained(stored.work), tokenizer.save_pretrained(stored.work)
    stored.compile(stored.work, "f32")
    tokens = task_models.tokens_of(model, tokenizer, text, 24)[None]
    stored.expect_outputs(["--text", text], {"embedding": tokens.mean(1), "last_hidden_state": tokens}, "f32")


KINDS = [choices, detector, texts, operators, convolutions, attention, classifier, two_sizes, custom_op, npu]
KINDS += [byte_images, large_images, language_model_int4, language_model_int8, language_model_npu, vision_and_adapters]

if __name__ == "__main__":
    torch.set_num_threads(1)
    for kind in KINDS:
        if kind.__name__ not in (sys.argv[2:] or [kind.__name__]):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            (work := Path(scratch, kind.__name__)).mkdir()  # The bundle records this name.
            kind(stored := Stored(Path(sys.argv[1], kind.__name__), work))
            (stored.folder / "cases.json").write_text(json.dumps(stored.cases, ensure_ascii=False) + "\n")
