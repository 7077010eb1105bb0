"""Architectures of timm and torchvision, with random weights. `architectures.py DIR NAME...` writes them."""

import sys
from pathlib import Path

import timm
import torch
import torchvision
from torch import nn

from whole_models import Whole, photos, save, settled

TRACED = """
    alexnet convit_tiny convnextv2_atto cs3darknet_focus_s dla46_c eca_resnext26ts efficientformerv2_s0
    efficientnet_b0 efficientvit_m0 eva02_tiny_patch14_224 fastvit_t8 fbnetc_100 ghostnetv2_100 hgnetv2_b0
    inception_next_atto levit_128s lraspp_mobilenet_v3_large mixnet_s mnasnet0_5 mobilenet_v3_small mobileone_s0
    mobilevitv2_050 pit_ti_224 pvt_v2_b0 regnet_y_400mf repvit_m0_9 rexnet_100 shufflenet_v2_x0_5 spnasnet_100
    starnet_s050 tf_efficientnet_lite0 tinynet_e
""".split()  # noqa: SIM905
DYNAMO = """
    convnext_atto deeplabv3_mobilenet_v3_large deit_tiny_distilled_patch16_224 densenet121 dpn48b edgenext_xx_small
    efficientvit_b0 ese_vovnet19b_dw fasternet_t0 gmlp_ti16_224 googlenet hardcorenas_a hrnet_w18_small lcnet_050
    mambaout_femto mixer_s32_224 mobilenet_v2 mobilenetv4_conv_small mobilevit_xxs nf_regnet_b0 poolformer_s12
    regnet_x_400mf repghostnet_050 resnest14d resnet18 selecsls42b skresnet18 squeezenet1_1 swiftformer_xs
    xcit_nano_12_p16_224
""".split()  # noqa: SIM905
NAMES = TRACED + DYNAMO
SEGMENTERS = "lraspp_mobilenet_v3_large", "deeplabv3_mobilenet_v3_large"


def exporter_of(name):
    return "traced" if name in TRACED else "dynamo"


def network_of(name):
    if name not in torchvision.models.list_models():
        network = timm.create_model(name, exportable=True)
        return network, network.pretrained_cfg["input_size"][-1]
    options = {"weights_backbone": None} if name in SEGMENTERS else {}
    options |= {"aux_logits": False, "init_weights": False} if name == "googlenet" else {}
    return torchvision.models.get_model(name, **options), 224


@torch.no_grad()
def write(name, folder):
    torch.manual_seed(0)
    network, side = network_of(name)
    for layer in network.modules():  # Some start as zeros, or so small that the signal fades.
        if isinstance(layer, nn.Conv2d) or (isinstance(layer, nn.Linear) and not layer.weight.any()):
            nn.init.kaiming_normal_(
                layer.weight, nonlinearity="relu" if name in ("alexnet", "squeezenet1_1") else "linear"
            )
    for parameter in network.parameters():
        if parameter.shape.numel() == max(parameter.shape, default=1):  # Gains, biases, and scales that start tiny.
            parameter.add_(torch.randn_like(parameter) / 20)
    samples = [{"x": sample["x"] * 4 - 2} for sample in photos(side, "x", 17)]
    settled(network, samples)
    return save(Whole(network, samples, ("out" if name in SEGMENTERS else "logits",)), folder, exporter_of(name))


if __name__ == "__main__":
    for wanted in sys.argv[2:]:
        write(wanted, Path(sys.argv[1], wanted))
