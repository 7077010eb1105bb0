#!/usr/bin/env python3
"""Turns one of Meta's DINOv3 ViT .pth files into a folder that hexport and Transformers both read.

Needs torch and safetensors. Only tensors are loaded from the file: no code in it is run.
"""

import argparse
import json
import pickle
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file

Weights = dict[str, torch.Tensor]

RENAMES = {
    "cls_token": "embeddings.cls_token",
    "mask_token": "embeddings.mask_token",
    "storage_tokens": "embeddings.register_tokens",
    "patch_embed.proj": "embeddings.patch_embeddings",
    "blocks.": "layer.",
    "attn.proj": "attention.o_proj",
    "attn.qkv": "attention.qkv",
    "ls1.gamma": "layer_scale1.lambda1",
    "ls2.gamma": "layer_scale2.lambda1",
    "mlp.fc1": "mlp.up_proj",
    "mlp.fc2": "mlp.down_proj",
    "mlp.w1": "mlp.gate_proj",
    "mlp.w2": "mlp.up_proj",
    "mlp.w3": "mlp.down_proj",
}
PERIODS = "rope_embed.periods"  # hexport uses them as stored, in bf16. Transformers computes its own.
PIXEL_STATISTICS = {
    "web": {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]},
    "satellite": {"image_mean": [0.430, 0.411, 0.296], "image_std": [0.213, 0.156, 0.143]},
}


def load_backbone(path: Path) -> Weights:
    """The backbone's tensors, also from a training checkpoint that nests them or puts a prefix on their names."""
    state = torch.load(path, map_location="cpu", weights_only=True)
    for key in ("teacher", "model", "state_dict"):
        if isinstance(state, dict) and key in state:
            state = state[key]
    prefixes = (
        [name.removesuffix(PERIODS) for name in state if name.endswith(PERIODS)] if isinstance(state, dict) else []
    )
    if len(prefixes) != 1:
        raise ValueError(f"it should hold one DINOv3 ViT, but has {len(prefixes)} tensors named {PERIODS}")
    return {name.removeprefix(prefixes[0]): tensor for name, tensor in state.items() if name.startswith(prefixes[0])}


def convert_weights(source: Weights) -> Weights:
    if "cls_norm.weight" in source:
        raise ValueError("its class token has a norm of its own, which Transformers' DINOv3 lacks")
    weights = {}
    for name, tensor in source.items():
        if name.endswith("bias_mask") or name.startswith("local_cls_norm"):  # The latter is only for training.
            continue
        if f"{name}_mask" in source:  # The keys' third of a fused bias is stored, but masked out when it is used.
            tensor = tensor * source[f"{name}_mask"].to(tensor.dtype)
        for old, new in RENAMES.items():
            name = name.replace(old, new)
        if ".qkv." in name:
            for part, rows in zip(("q_proj", "k_proj", "v_proj"), tensor.chunk(3), strict=True):
                weights[name.replace("qkv", part)] = rows.clone()
        else:
            weights[name] = tensor.reshape(1, 1, -1) if name.endswith("mask_token") else tensor.contiguous()

    key_biases = [name for name in weights if name.endswith("k_proj.bias")]
    if not any(weights[name].any() for name in key_biases):
        for name in key_biases:
            del weights[name]
    return weights


def describe(weights: Weights) -> dict[str, object]:
    width, _, patch, _ = weights["embeddings.patch_embeddings.weight"].shape
    periods = weights[PERIODS].double()
    gated = "layer.0.mlp.gate_proj.weight" in weights
    registers = weights.get("embeddings.register_tokens")
    theta = float(periods[-1]) ** (len(periods) / (len(periods) - 1))
    return {
        "model_type": "dinov3_vit",
        "architectures": ["DINOv3ViTModel"],
        "hidden_size": width,
        "patch_size": patch,
        "num_hidden_layers": sum(name.endswith("norm1.weight") for name in weights),
        "num_attention_heads": width // (4 * len(periods)),
        "num_register_tokens": 0 if registers is None else registers.shape[1],
        "intermediate_size": len(weights["layer.0.mlp.up_proj.weight"]),
        "use_gated_mlp": gated,
        "hidden_act": "silu" if gated else "gelu",
        "layer_norm_eps": 1e-5,
        "rope_theta": float(f"{theta:.2g}"),  # bf16 keeps two digits.
        "query_bias": "layer.0.attention.q_proj.bias" in weights,
        "key_bias": "layer.0.attention.k_proj.bias" in weights,
        "value_bias": "layer.0.attention.v_proj.bias" in weights,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pth", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", choices=PIXEL_STATISTICS, default="web", help="satellite for the sat493m weights")
    args = parser.parse_args()
    try:
        weights = convert_weights(load_backbone(args.pth))
        config = describe(weights)
    except KeyError as error:
        sys.exit(f"error: cannot convert {args.pth}: it lacks {error}")
    except (OSError, EOFError, RuntimeError, ValueError, pickle.UnpicklingError) as error:
        sys.exit(f"error: cannot convert {args.pth}: {error}")

    processor = {"image_processor_type": "DINOv3ViTImageProcessor", "size": {"height": 224, "width": 224}}
    args.folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, args.folder / "model.safetensors", metadata={"format": "pt"})
    for name, settings in (("preprocessor_config", processor | PIXEL_STATISTICS[args.images]), ("config", config)):
        (args.folder / f"{name}.json").write_text(json.dumps(settings, indent=2) + "\n")


if __name__ == "__main__":
    main()
