"""Independent references: checkpoints that Transformers writes, and what it computes from them."""

import numpy as np
import timm
import torch
import transformers
from PIL import Image
from transformers.image_utils import load_image

SMALL = {"hidden_size": 64, "num_attention_heads": 2, "num_hidden_layers": 2, "patch_size": 8, "image_size": 32}
RESNET = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [2, 1]}
SQUARE = {"height": 32, "width": 32}


def _bit_processor():
    return transformers.BitImageProcessor(size={"shortest_edge": 56}, crop_size={"height": 48, "width": 48})


def _tiny(kind):
    t = transformers
    dinov3 = {**SMALL, "intermediate_size": 96, "num_register_tokens": 4}
    match kind:
        case "dinov2":
            return t.Dinov2Model(t.Dinov2Config(**SMALL)), _bit_processor()
        case "dinov2-swiglu":
            return t.Dinov2Model(t.Dinov2Config(**SMALL, use_swiglu_ffn=True, qkv_bias=False)), _bit_processor()
        case "dinov2-registers":
            return t.Dinov2WithRegistersModel(t.Dinov2WithRegistersConfig(**SMALL)), _bit_processor()
        case "dinov2-classifier":
            config = t.Dinov2WithRegistersConfig(**SMALL, num_labels=7)
            return t.Dinov2WithRegistersForImageClassification(config), _bit_processor()
        case "dinov3":
            return t.DINOv3ViTModel(t.DINOv3ViTConfig(**dinov3)), t.DINOv3ViTImageProcessor(size=SQUARE)
        case "dinov3-swiglu":
            config = t.DINOv3ViTConfig(**dinov3, use_gated_mlp=True, hidden_act="silu", query_bias=False)
            return t.DINOv3ViTModel(config), t.DINOv3ViTImageProcessor(size=SQUARE)
        case "dinov3-no-registers":
            config = t.DINOv3ViTConfig(**SMALL, intermediate_size=96, key_bias=True, mlp_bias=False, rope_theta=37.0)
            return t.DINOv3ViTModel(config), t.DINOv3ViTImageProcessor(size=SQUARE)
        case "vit":
            return t.ViTModel(t.ViTConfig(**SMALL, intermediate_size=96)), t.ViTImageProcessor(size=SQUARE)
        case "vit-classifier":
            config = t.ViTConfig(**SMALL, intermediate_size=96, id2label=dict(enumerate("abcdefg")))
            return t.ViTForImageClassification(config), t.ViTImageProcessor(size=SQUARE)
        case "dinov3-convnext":
            config = t.DINOv3ConvNextConfig(hidden_sizes=[8, 16, 24], depths=[1, 2, 1])
            return t.DINOv3ConvNextModel(config), t.DINOv3ViTImageProcessor(size=SQUARE)
        case "resnet":
            config = t.ResNetConfig(**RESNET, layer_type="basic", downsample_in_first_stage=True, hidden_act="silu")
            return t.ResNetModel(config), t.ConvNextImageProcessor(size={"shortest_edge": 384})
        case "resnet-classifier":
            config = t.ResNetConfig(**RESNET, downsample_in_bottleneck=True, num_labels=7)
            return t.ResNetForImageClassification(config), t.ConvNextImageProcessor(size={"shortest_edge": 40})
    raise ValueError(kind)


def randomize(model):
    """Fresh models have zero biases and unit gains, which would hide a mistake in either."""
    torch.manual_seed(0)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            is_matrix = name.endswith("weight") and weight.ndim > 1
            is_gain = weight.ndim == 1 and not name.endswith("bias")
            weight.normal_(1.0 if is_gain else 0.0, weight[0].numel() ** -0.5 if is_matrix else 0.2)
        for name, statistic in model.named_buffers():
            if name.endswith(("running_mean", "running_var")):
                statistic.uniform_(0.5, 1.5).sub_(name.endswith("mean") * 1.0)
    return model.eval()


def save_tiny(kind, folder, dtype=torch.float32, **options):
    model, processor = _tiny(kind)
    randomize(model).to(dtype).save_pretrained(folder, **options)
    processor.save_pretrained(folder)
    return folder


def save_timm(folder, architecture, arguments):
    model = randomize(timm.create_model(architecture, **arguments))
    timm.models.save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
    return model


def load(checkpoint, **options):
    config = transformers.AutoConfig.from_pretrained(checkpoint)
    return getattr(transformers, config.architectures[0]).from_pretrained(checkpoint, dtype=torch.float32, **options)


def save_cut(checkpoint, folder, blocks):
    """The first blocks of a trained model, which the emulator runs in seconds."""
    model = load(checkpoint)
    model.config.stage_names = model.config.stage_names[: blocks + 1]
    model.config.set_output_features_output_indices(None, None)
    model.config.num_hidden_layers = blocks
    model.save_pretrained(folder)
    transformers.AutoImageProcessor.from_pretrained(checkpoint).save_pretrained(folder)
    return folder


def make_photo(seed, size=(80, 60)):
    blobs = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    return Image.fromarray(blobs).resize(size, Image.Resampling.BICUBIC)


def pixels(checkpoint, photo, **options):
    processor = transformers.AutoImageProcessor.from_pretrained(checkpoint)
    return processor(np.array(load_image(str(photo))), return_tensors="np", **options)["pixel_values"]


def outputs(model, pixel_values, **options):
    if model.config.model_type == "vit":
        options["interpolate_pos_encoding"] = True
    with torch.no_grad():
        result = model(torch.from_numpy(pixel_values), **options)
    return {name: value.numpy() for name, value in result.items() if isinstance(value, torch.Tensor)}


def saved(folder):
    """What `hexport run` wrote for one input."""
    return {path.stem: np.load(path) for path in folder.glob("*.npy")}


def relative_error(actual, expected):
    assert actual.shape == expected.shape
    return np.linalg.norm(actual.astype(np.float64) - expected) / np.linalg.norm(expected.astype(np.float64))


def cosines(actual, expected):
    assert actual.shape == expected.shape
    return (actual * expected).sum(-1) / np.linalg.norm(actual, axis=-1) / np.linalg.norm(expected, axis=-1)


def token_cosines(checkpoint, photos, folder):
    """The mean cosine of the class token and of the patches, between `hexport run`'s outputs and Transformers'."""
    model = load(checkpoint)
    prefix = 1 + getattr(model.config, "num_register_tokens", 0)
    rows = np.concatenate(
        [
            cosines(
                np.load(folder / photo.stem / "last_hidden_state.npy"),
                outputs(model, pixels(checkpoint, photo))["last_hidden_state"],
            )
            for photo in photos
        ]
    )
    return rows[:, 0].mean(), rows[:, prefix:].mean()
