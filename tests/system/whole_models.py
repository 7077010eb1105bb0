"""Whole models as people export them, by either of PyTorch's exporters. `whole_models.py DIR NAME...` writes them."""

import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
import torchvision
import transformers as hf
from PIL import Image
from torch import nn

COCO = Path(__file__).resolve().parents[3] / "shared/data/coco"
EXPORTERS = {"traced": {"dynamo": False, "opset_version": 17}, "dynamo": {"dynamo": True, "opset_version": 20}}
SAMPLES = 9  # The last is for testing, and the others for calibration.


@dataclass
class Whole:
    network: nn.Module
    samples: list
    outputs: tuple


class Picked(nn.Module):
    def __init__(self, network, names, *fields):
        super().__init__()
        self.network, self.names, self.fields = network, names, fields

    def forward(self, *inputs):
        result = self.network(**dict(zip(self.names, inputs, strict=True)))
        result = result[0] if isinstance(result, list) else result
        return tuple(result[field] for field in self.fields)


def picked(network, samples, *fields):
    return Whole(Picked(network, list(samples[0]), *fields), samples, fields)


def photos(side, name="pixel_values", count=SAMPLES):
    images = [Image.open(path).convert("RGB").resize((side, side)) for path in sorted(COCO.rglob("*.jpg"))[:count]]
    return [{name: torchvision.transforms.functional.to_tensor(image)[None]} for image in images]


def settled(network, samples, run=None):
    """Gives batch norms the samples' statistics and a bias. Without the first the signal fades, and without the second
    each ReLU halves it, so that a deep network magnifies any rounding as no trained one does."""
    norms = [layer for layer in network.eval().modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum, norm.training = None, True
        nn.init.normal_(norm.weight, 0.5, 0.05), nn.init.normal_(norm.bias, 0.75, 0.05)
    (run or network)(*(torch.cat([sample[name] for sample in samples]) for name in samples[0]))
    return network.eval()


def detection_transformer(kind, config, side=320):
    network = kind(config)
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Linear) and not layer.weight.any():  # They start as zeros, and would hide the rest.
            nn.init.normal_(layer.weight, std=0.002 if "offsets" in name else 0.02)
    return picked(settled(network, photos(side)), photos(side), "logits", "pred_boxes")


def rt_detr(side=320):
    backbone = hf.RTDetrResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512], out_indices=[2, 3, 4]
    )
    sizes = {"encoder_in_channels": [128, 256, 512], "hidden_expansion": 0.5, "decoder_layers": 3, "num_labels": 80}
    config = hf.RTDetrConfig(backbone_config=backbone, freeze_backbone_batch_norms=False, **sizes)
    return detection_transformer(hf.RTDetrForObjectDetection, config, side)


def d_fine():
    backbone = hf.HGNetV2Config(
        stem_channels=[3, 16, 16],
        stage_in_channels=[16, 64, 256, 512],
        stage_mid_channels=[16, 32, 64, 128],
        stage_out_channels=[64, 256, 512, 1024],
        hidden_sizes=[64, 256, 512, 1024],
        stage_num_blocks=[1, 1, 2, 1],
        stage_numb_of_layers=[3, 3, 3, 3],
        use_learnable_affine_block=True,
        out_indices=[2, 3, 4],
    )
    sizes = {"encoder_in_channels": [256, 512, 1024], "hidden_expansion": 0.5, "depth_mult": 0.34, "decoder_layers": 3}
    config = hf.DFineConfig(
        backbone_config=backbone, freeze_backbone_batch_norms=False, decoder_n_points=[3, 6, 3], num_labels=80, **sizes
    )
    return detection_transformer(hf.DFineForObjectDetection, config)


def ssdlite():
    options = {"weights_backbone": None, "num_classes": 21, "score_thresh": 0.18}
    network, samples = torchvision.models.detection.ssdlite320_mobilenet_v3_large(**options), photos(320, "images")
    return picked(settled(network, samples), samples, "boxes", "scores", "labels")


def yolo(name, nms=False):
    from ultralytics.engine.exporter import NMSModel
    from ultralytics.nn import tasks

    task = {"seg": "segment", "pose": "pose"}.get(name.partition("-")[2], "detect")
    kind = {"segment": tasks.SegmentationModel, "pose": tasks.PoseModel, "detect": tasks.DetectionModel}[task]
    samples = photos(320, "images")
    network = settled(kind(f"{name}.yaml", verbose=False), samples).fuse(verbose=False)
    head, network.task = network.model[-1], task
    head.export, head.format, head.shape, head.xyxy = True, "onnx", None, nms
    for branch in head.cv3:  # So that a hundred or so boxes pass the threshold.
        branch[-1].weight *= 4
        branch[-1].bias[:] = -4
    if nms:
        flags = {"format": "onnx", "dynamic": False, "batch": 1, "opset": 17, "agnostic_nms": False}
        network = NMSModel(network, SimpleNamespace(conf=0.5, iou=0.45, max_det=300, **flags))
    return Whole(network, samples, ("output0", "output1")[: 1 + (task == "segment")])


def sam_decoder():
    network = hf.SamModel(hf.SamConfig(vision_config={"num_hidden_layers": 1, "hidden_size": 48, "mlp_dim": 48}))
    for layer in network.mask_decoder.modules():
        getattr(layer, "reset_parameters", lambda: None)()
    nn.init.normal_(network.shared_image_embedding.positional_embedding)
    samples = [
        {
            "image_embeddings": torch.randn(1, 256, 64, 64) / 6,
            "input_points": torch.rand(1, 1, 3, 2) * 1024,
            "input_labels": torch.tensor([[[1, index % 2, -(index % 3 == 0)]]]),
        }
        for index in range(SAMPLES)
    ]
    return picked(network, samples, "iou_scores", "pred_masks")


def sentences(length, end):
    samples = []
    for index in range(SAMPLES):
        words = 4 + index * 5 % (length - 4)
        ids = torch.cat([torch.randint(1000, 20000, (1, words)), torch.full((1, length - words), end)], 1)
        samples.append({"input_ids": ids, "attention_mask": (torch.arange(length)[None] <= words).long()})
    return samples


def paragraphs(count):
    lines = (COCO.parent / "wikitext-2/evaluation.txt").read_text().splitlines()
    return [line for line in lines if len(line) > 400][:count]


def clip_text():
    network = hf.CLIPTextModelWithProjection(hf.CLIPTextConfig(num_hidden_layers=4))
    return picked(network, sentences(77, 49407), "text_embeds")


def clip_vision():
    return picked(
        hf.CLIPVisionModelWithProjection(hf.CLIPVisionConfig(num_hidden_layers=4)), photos(224), "image_embeds"
    )


def sounds(length):
    """Tones that glide, in bursts, over a little noise."""
    time = torch.arange(length) / 16000
    for _ in range(SAMPLES):
        pitch, glide, rhythm = torch.rand(3, 6, 1)
        tones = torch.sin(6000 * pitch * time * (1 + glide * time)) * torch.sin(20 * rhythm * time).relu()
        yield tones.sum(0) / 10 + torch.randn(length) / 200


def whisper_encoder(seconds=6):
    network = hf.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    network.config.max_source_positions = positions = 50 * seconds
    network.embed_positions = nn.Embedding.from_pretrained(network.embed_positions.weight[:positions])
    extractor = hf.WhisperFeatureExtractor(chunk_length=seconds)
    samples = [dict(extractor(sound.numpy(), 16000, return_tensors="pt")) for sound in sounds(16000 * seconds)]
    return picked(network, [{"input_features": each["input_features"]} for each in samples], "last_hidden_state")


def wav2vec2():
    network = hf.Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h", num_hidden_layers=4)
    return picked(network, [{"input_values": (sound / sound.std())[None]} for sound in sounds(16000)], "logits")


MODELS = {
    "rt_detr": rt_detr,
    "d_fine": d_fine,
    "ssdlite": ssdlite,
    "yolo": lambda: yolo("yolo11n"),
    "yolo_nms": lambda: yolo("yolo11n", nms=True),
    "yolo_masks": lambda: yolo("yolo11n-seg"),
    "yolo_poses": lambda: yolo("yolo11n-pose"),
    "sam_decoder": sam_decoder,
    "clip_text": clip_text,
    "clip_vision": clip_vision,
    "whisper_encoder": whisper_encoder,
    "wav2vec2": wav2vec2,
}


def save(whole, folder, exporter):
    """Writes EXPORTER.onnx, calibration/*.npz and test.npz."""
    (folder / "calibration").mkdir(parents=True, exist_ok=True)
    for index, sample in enumerate(whole.samples, 1):
        path = folder / ("test.npz" if index == len(whole.samples) else f"calibration/{index}.npz")
        np.savez(path, **{name: value.numpy() for name, value in sample.items()})
    names = {"input_names": list(whole.samples[0]), "output_names": list(whole.outputs)}
    options = EXPORTERS[exporter] | names | {"external_data": False, "verbose": False}
    torch.onnx.export(whole.network.eval(), tuple(whole.samples[0].values()), folder / f"{exporter}.onnx", **options)
    return folder / f"{exporter}.onnx"


def suppress_by_class(boxes, scores, labels, overlap):
    return torchvision.ops.nms(boxes + 1000 * labels[:, None], scores, overlap)


@torch.no_grad()
def write(name, folder, exporter):
    torch.manual_seed(0)
    with ExitStack() as patches:
        if exporter == "dynamo":  # It cannot follow these parts of the libraries.
            patches.enter_context(mock.patch("torchvision.ops.boxes.batched_nms", suppress_by_class))
            patches.enter_context(mock.patch("torch._shape_as_tensor", lambda x: torch.tensor(x.shape)))
            patches.enter_context(mock.patch.dict(os.environ, TRANSFORMERS_DISABLE_TORCH_CHECK="1"))
        return save(MODELS[name](), folder, exporter)


if __name__ == "__main__":
    for wanted in sys.argv[2:]:
        for way in EXPORTERS:
            write(wanted, Path(sys.argv[1], wanted), way)
