"""usage: seeds.py FOLDER TARGET...

Writes valid inputs for each target into FOLDER/TARGET, unless that exists. tests/system must be on the path.
"""

import io
import json
import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = os.environ.get("HEXPORT", ROOT / "build/release/hexport")


def npy() -> Iterator[bytes]:
    values = np.arange(6).reshape(2, 3)
    arrays: list[np.ndarray] = [values.astype(code) for code in ("<f4", ">f8", "<f2", "|i1", ">u2", "<i8", "|b1")]
    for index, array in enumerate([*arrays, np.asfortranarray(values), np.array(1.0), np.zeros((0, 2))]):
        file = io.BytesIO()
        np.lib.format.write_array(file, array, (1 + index % 3, 0))
        yield file.getvalue()


def safetensors_files() -> Iterator[bytes]:
    for dtype in np.float32, np.float16, np.int64, np.bool_:
        tensors: dict[str, np.ndarray] = {
            "a": np.ones((2, 2), dtype),
            "b": np.ones((), np.uint8),
            "c": np.ones((0, 3), dtype),
        }
        yield safetensors.numpy.save(tensors, {"format": "pt"})


def lists() -> Iterator[bytes]:
    yield b"\xef\xbb\xbf# layer\r\n%out logits\r\na.raw\r\nin\\a.raw\r\n\r\nin/b c.raw"
    yield b"x:=in/b c.raw token_ids:=a.raw\ntoken.ids:=a.raw\tx:=a.raw\n"
    yield b"half.raw half.raw\nhalf.raw half.raw\nhalf.raw empty.raw\n"
    yield b'file,class\nin/a.raw,"cat, wild"\nb c;1.0\nhalf\tdog\n2,empty.raw\n'


def tokenizer() -> Iterator[bytes]:
    words = [*'abet"{:1Ġ', "ab", "abe", "Ġa"]
    model = {"type": "BPE", "vocab": {word: at for at, word in enumerate(words)}, "dropout": None, "unk_token": None}
    level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
    added = [{"id": 12, "content": "<s>", "special": True}, {"id": 13, "content": "café", "normalized": True}]
    split = {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": r"(?i:'s)|\p{L}+|\p{N}{1,3}|\s+(?!\S)"}}
    single = [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]
    template = {"type": "TemplateProcessing", "single": single, "special_tokens": {"<s>": {"ids": [12]}}}
    plain = {"model": model | {"merges": ["a b", "ab e"]}, "pre_tokenizer": level, "added_tokens": added}
    full = plain | {
        "model": model | {"merges": [["a", "b"], ["Ġ", "a"]], "ignore_merges": True, "byte_fallback": False},
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits"}, split, level]},
        "post_processor": {"type": "Sequence", "processors": [level, template]},
    }
    pieces = {
        "model": {"type": "WordPiece", "unk_token": "a", "vocab": model["vocab"]},
        "normalizer": {"type": "BertNormalizer"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["a", 0], "sep": ["b", 1]},
    }
    steps = [{"type": "Precompiled", "precompiled_charsmap": "CAAAAAAEAABhAQAAYgA="}, {"type": "Strip"}]
    unigrams = {
        "model": {"type": "Unigram", "unk_id": 0, "vocab": [[word, -len(word)] for word in words]},
        "normalizer": {"type": "Sequence", "normalizers": steps},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "Ġ"},
    }
    yield from (json.dumps(file, ensure_ascii=False).encode() for file in (plain, full, pieces, unigrams))


def onnx_files() -> Iterator[bytes]:
    import onnx_seeds

    for model in onnx_seeds.models():
        yield model.SerializeToString()
        if len(model.graph.initializer) > 0:
            yield onnx_seeds.with_constant_input(model).SerializeToString()


def bundle() -> Iterator[bytes]:
    import onnx_seeds

    yield from (path.read_bytes() for path in sorted(ROOT.glob("tests/format/*/*.hxp")))
    with tempfile.TemporaryDirectory() as folder:
        source, compiled = Path(folder, "m.onnx"), Path(folder, "m.hxp")
        for model in onnx_seeds.models():
            source.write_bytes(model.SerializeToString())
            has_weights = any(node.op_type in ("Conv", "MatMul", "Attention") for node in model.graph.node)
            for precision in ["f32", "int8"][: 1 + has_weights]:
                flags = "--target", "cpu", "--precision", precision, "-o", compiled
                done = subprocess.run([PROGRAM, "compile", source, *flags], capture_output=True)
                if done.returncode == 0:  # Some need a plug-in, or options.
                    yield compiled.read_bytes()


def as_object(folder: Path) -> dict[str, Any]:
    """A folder as targets/configs.cpp takes it."""
    files: dict[str, Any] = {path.name: json.loads(path.read_text()) for path in folder.glob("*.json")}
    for path in folder.glob("*.safetensors"):
        data = path.read_bytes()
        header = json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])
        files[path.name] = {name: entry["shape"] for name, entry in header.items() if name != "__metadata__"}
    return files | ({"tokenizer.json": {}} if "tokenizer.json" in files else {})


def checkpoints() -> Iterator[dict[str, Any]]:
    import decoders
    import references
    import stored_bundles

    def saved(save: Callable[[Path], object]) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            save(Path(folder))
            return as_object(Path(folder))

    for kind in "dinov2-swiglu", "dinov2-classifier", "dinov3", "vit", "dinov3-convnext", "resnet-classifier":
        yield saved(partial(references.save_tiny, kind))
    timm_vit = {"depth": 1, "embed_dim": 16, "num_heads": 2, "patch_size": 16, "num_classes": 3}
    timm_resnet = {"layers": [1, 1, 1, 1], "channels": [4, 4, 4, 4], "num_classes": 3}
    for name, arguments in ("vit_small_plus_patch16_dinov3_qkvb", timm_vit), ("resnet18", timm_resnet):
        yield saved(partial(references.save_timm, architecture=name, arguments=arguments))
    yield saved(stored_bundles.save_vlm)

    llama, qwen = (saved(partial(decoders.save_decoder, family, num_hidden_layers=1)) for family in ("llama3", "qwen3"))
    yield llama | {"chat_template.jinja": stored_bundles.CHAT_TEMPLATE}
    qwen["model-1.safetensors"] = qwen.pop("model.safetensors")
    yield qwen | {
        "model.safetensors.index.json": {"weight_map": {"model.norm.weight": "model-1.safetensors"}},
        "tokenizer_config.json": {"chat_template": [{"name": "default", "template": stored_bundles.CHAT_TEMPLATE}]},
        "generation_config.json": {"eos_token_id": [1, 2]},
    }


def genie_folder() -> dict[str, Any]:
    scaling = {"rope-type": "llama3", "factor": 8, "low-freq-factor": 1, "high-freq-factor": 4}
    encoding = {"type": "rope", "rope-dim": 8, "rope-scaling": scaling | {"original-max-position-embeddings": 64}}
    adapters = [{"name": "french", "alphas": ["strength"], "bin-sections": ["", "a.bin"]}]
    binary = {"ctx-bins": ["a.bin", "a.bin"], "lora": {"lora-version": 2, "adapters": adapters}}
    htp = {"cpu-mask": "0xe0", "kv-dim": 16, "poll": True, "kv-update-method": "SHIFT_CONCAT", "spill-fill-bufsize": 9}
    table = {"type": "lut", "lut-path": "a.bin", "size": 8, "datatype": "ufixed8"}
    dialog = {
        "version": 1,
        "context": {"size": 64, "n-vocab": 100, "bos-token": -1, "eos-token": [1, 2]},
        "sampler": {"seed": 1, "temp": 0.5, "top-k": 4, "top-p": 0.9, "greedy": False},
        "tokenizer": {"path": "a.bin"},
        "embedding": table | {"quant-param": {"scale": 0.5, "offset": -128}},
        "engine": {
            "backend": {"type": "QnnHtp", "QnnHtp": htp, "extensions": "extensions.json"},
            "model": {"binary": binary, "positional-encoding": encoding},
        },
    }
    device = {"soc_model": 77, "dsp_arch": "v73", "cores": [{"perf_profile": "default", "rpc_control_latency": 100}]}
    return {
        "genie_config.json": {"dialog": dialog},
        "extensions.json": {"backend_extensions": {"config_file_path": "htp.json"}},
        "htp.json": {"graphs": [{"vtcm_mb": 4, "O": 3.0}], "devices": [device]},
        "a.bin": "",
    }


def jinja_folders() -> Iterator[dict[str, Any]]:
    import chats
    import test_jinja

    for template in [*(f"{{{{ {line} }}}}" for line in test_jinja.EXPRESSIONS), *test_jinja.STATEMENTS]:
        yield {"chat.jinja": test_jinja.PRELUDE + template, "messages.json": chats.TOOL_TALK, "tools.json": chats.TOOLS}


def configs() -> Iterator[bytes]:
    layer = "base_model.model.model.layers.0.mlp.up_proj"
    settings = {"peft_type": "LORA", "lora_alpha": 8, "use_rslora": True, "use_dora": False, "init_lora_weights": True}
    adapter = {
        "adapter_config.json": settings | {"alpha_pattern": {"up_proj": 2}, "base_model_name_or_path": "mirror/model"},
        "adapter_model.safetensors": {f"{layer}.lora_A.weight": [2, 4], f"{layer}.lora_B.weight": [8, 2]},
    }
    chat = {"chat.json": {"begin": "<s>", "default_system": "Be brief.", "user_prefix": "Q: ", "user_suffix": "\n"}}
    folders = [adapter, chat, *jinja_folders(), genie_folder(), *checkpoints()]
    yield from (json.dumps(folder).encode() for folder in folders)


def requests() -> Iterator[bytes]:
    import schemas

    photo = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}
    call = {"id": "a", "function": {"name": "f", "arguments": '{"a": [1]}'}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Hi"}, photo]},
        {
            "role": "assistant",
            "content": '<tool_call>{"name": "f", "arguments": {"a": "}"}}</tool_call>',
            "tool_calls": [call],
        },
        {"role": "tool", "content": "1"},
    ]
    sampling = {"temperature": 1, "seed": 2, "stop": ["ab", "abc"], "logit_bias": {"3": 1}, "n": 2, "stream": True}
    bodies: list[dict[str, Any]] = [{"prompt": [[1, 2], "a"], "logprobs": 2, **sampling}]
    for schema in schemas.SCHEMAS:
        bodies.append({"messages": messages[2:], "response_format": schemas.as_format(schema)})
    tools = [{"type": "function", "function": {"name": "f", "parameters": schemas.SCHEMAS[6], "strict": True}}]
    bodies.append({"messages": messages, "tools": tools, "tool_choice": "required", **sampling})
    yield from (json.dumps(body).encode() for body in bodies)


SEEDS = {
    "bundle": bundle,
    "configs": configs,
    "lists": lists,
    "npy": npy,
    "onnx": onnx_files,
    "requests": requests,
    "safetensors": safetensors_files,
    "tokenizer": tokenizer,
}

if __name__ == "__main__":
    for target in sys.argv[2:]:
        if not (place := Path(sys.argv[1], target)).exists():
            seeds = list(SEEDS[target]())
            place.mkdir(parents=True)
            for number, seed in enumerate(seeds):
                (place / str(number)).write_bytes(seed)
