"""Makers of ONNX models as people bring them. Each takes a folder and returns the file, and has an `_inputs` twin."""

import shutil
from pathlib import Path

import numpy as np
import torch
from torch import nn

MINILM_TOKENS = 32


def export(network, path, inputs, output, **exporter):
    """By default with PyTorch's older exporter, which takes a second where the newer one takes many."""
    examples = tuple(map(torch.from_numpy, inputs.values()))
    exporter = {"dynamo": False, "opset_version": 17} | exporter
    torch.onnx.export(network.eval(), examples, path, input_names=list(inputs), output_names=[output], **exporter)
    return Path(path)


def image_inputs(side, seed=0):
    return {"pixel_values": np.random.default_rng(seed).standard_normal((1, 3, side, side), np.float32)}


def with_live_statistics(network, side):
    """Random weights with batch norms that have seen data. Fresh ones let the signal fade to nothing."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = None
    with torch.no_grad():
        network.train()(torch.randn(4, 3, side, side))
    return network


def resnet18_inputs(seed=0):
    return image_inputs(224, seed)


resnet50_inputs = mobilenet_v3_inputs = convnext_inputs = resnet18_inputs


def unet_inputs(seed=0):
    return image_inputs(64, seed)


def minilm_inputs(seed=0):
    """A sentence of random words, of which the last third is padding."""
    start, end, words = 101, 102, 2 * MINILM_TOKENS // 3
    ids = np.zeros((1, MINILM_TOKENS), np.int64)
    ids[0, :words] = [start, *np.random.default_rng(seed).integers(2000, 20000, words - 2), end]
    return {"input_ids": ids, "attention_mask": (ids != 0).astype(np.int64), "token_type_ids": np.zeros_like(ids)}


def resnet18(folder, **exporter):
    import timm

    network = timm.create_model("resnet18.a1_in1k", pretrained=True)
    return export(network, Path(folder) / "resnet18.onnx", resnet18_inputs(), "logits", **exporter)


def resnet50(folder, **exporter):
    from transformers import ResNetForImageClassification

    network = ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    return export(network, Path(folder) / "resnet50.onnx", resnet50_inputs(), "logits", **exporter)


def minilm(folder):
    """Its length is free: pin it with `--shape sequence_length=32`."""
    from huggingface_hub import hf_hub_download

    return Path(
        shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), Path(folder) / "minilm.onnx")
    )


def mobilenet_v3(folder, **exporter):
    from torchvision.models import mobilenet_v3_small

    torch.manual_seed(0)
    network = with_live_statistics(mobilenet_v3_small(), 224)
    return export(network, Path(folder) / "mobilenet_v3.onnx", mobilenet_v3_inputs(), "logits", **exporter)


def convnext(folder, **exporter):
    import timm

    torch.manual_seed(0)
    # The default layer scale of 1e-6 would hide whatever the blocks compute.
    network = timm.create_model("convnext_atto", conv_mlp=False, ls_init_value=0.5)
    return export(network, Path(folder) / "convnext.onnx", convnext_inputs(), "logits", **exporter)


class UNet(nn.Module):
    """Two levels: one comes back up by a transposed convolution, the other by bilinear upsampling."""

    def __init__(self):
        super().__init__()
        self.top, self.middle, self.bottom = self.block(3, 16), self.block(16, 32), self.block(32, 64)
        self.transposed = nn.ConvTranspose2d(64, 32, 2, stride=2)
        self.middle_up, self.top_up = self.block(64, 32), self.block(48, 16)
        self.classify = nn.Conv2d(16, 4, 1)

    @staticmethod
    def block(inputs, outputs):
        return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU())

    def forward(self, x):
        top = self.top(x)
        middle = self.middle(nn.functional.max_pool2d(top, 2))
        bottom = self.bottom(nn.functional.max_pool2d(middle, 2))
        middle = self.middle_up(torch.cat([middle, self.transposed(bottom)], 1))
        enlarged = nn.functional.interpolate(middle, scale_factor=2, mode="bilinear")
        return self.classify(self.top_up(torch.cat([top, enlarged], 1)))


def unet(folder, **exporter):
    torch.manual_seed(0)
    return export(with_live_statistics(UNet(), 64), Path(folder) / "unet.onnx", unet_inputs(), "logits", **exporter)
