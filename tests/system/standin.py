"""DINOv3's weights are gated, so this gives its small architecture those of DINOv2 with registers.

The two have the same width, depth, registers and LayerScale, so the numbers behave as a trained model's do. The
features mean nothing: they show how well hexport reproduces a float model, and not what DINOv3 scores.

To write one: standin.py FOLDER [--outliers]
"""

import argparse

import torch
import transformers
from torch.nn import functional

DONOR = "facebook/dinov2-with-registers-small"


def take(layer, donor):
    """Copies the parameters that the layer has. DINOv3's keys have no bias."""
    for name, parameter in layer.named_parameters():
        parameter.copy_(donor.get_parameter(name))


def graft(model, donor):
    ours, theirs = model.embeddings, donor.embeddings
    for name in ("cls_token", "mask_token", "register_tokens"):
        ours.get_parameter(name).copy_(theirs.get_parameter(name))
    patches = theirs.patch_embeddings.projection
    area = (donor.config.patch_size / model.config.patch_size) ** 2  # A larger patch sums more pixels.
    filters = functional.interpolate(patches.weight, model.config.patch_size, mode="bilinear")
    ours.patch_embeddings.weight.copy_(filters * area)
    ours.patch_embeddings.bias.copy_(patches.bias)

    for block, given in zip(blocks_of(model), donor.encoder.layer, strict=True):
        for name in ("attention", "norm1", "norm2", "layer_scale1", "layer_scale2"):
            take(block.get_submodule(name), given.get_submodule(name))
        take(block.mlp.up_proj, given.mlp.fc1)
        take(block.mlp.down_proj, given.mlp.fc2)
    take(model.norm, donor.layernorm)


def blocks_of(model):
    return next(module for module in model.modules() if isinstance(module, torch.nn.ModuleList))


def plant_outlier(model):
    """Real DINOv3 is reported to write about 17,000 into one channel of a register, early on, and to keep it there.

    Here the first register carries a tag in one channel, and one neuron of the second block answers only to that.
    """
    tagged, neuron, loud, height = 45, 7, 123, 18_000.0
    louder = 16  # This brings the other activations to about 2, which is a guess. Norms undo it.
    for parameter in model.embeddings.parameters():
        parameter *= louder
    for block in blocks_of(model):
        block.layer_scale1.lambda1 *= louder
        block.layer_scale2.lambda1 *= louder
    model.embeddings.register_tokens[0, 0, tagged] = 1000

    # A token that is nearly all one channel has about the root of the width there after a norm. Others stay below 12.
    block, tag, sill, steepness = blocks_of(model)[1], 19.6, 12, 100
    up, down, gain = block.mlp.up_proj, block.mlp.down_proj, block.norm2.weight[tagged]
    up.weight[neuron], down.weight[:, neuron] = 0, 0
    up.weight[neuron, tagged] = steepness / gain
    up.bias[neuron] = -steepness * (sill + block.norm2.bias[tagged] / gain)
    down.weight[loud, neuron] = height / (steepness * (tag - sill)) / block.layer_scale2.lambda1[loud]


@torch.no_grad()
def save_standin(folder, outliers=False):
    model = transformers.DINOv3ViTModel(transformers.DINOv3ViTConfig(num_register_tokens=4))
    graft(model, transformers.AutoModel.from_pretrained(DONOR))
    if outliers:
        plant_outlier(model)
    model.save_pretrained(folder)
    transformers.DINOv3ViTImageProcessor().save_pretrained(folder)
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--outliers", action="store_true", help="give one register a huge activation")
    save_standin(**vars(parser.parse_args()))
