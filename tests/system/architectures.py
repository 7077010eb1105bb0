"""Architectures of timm and torchvision, with random weights. `architectures.py DIR NAME...` writes them."""

import sys
from pathlib import Path

import timm
import torch
import torchvision
from torch import nn

from whole_models import EXPORTERS, Whole, photos, save, settled

TORCHVISION = """
    alexnet densenet121 efficientnet_b0 googlenet mnasnet0_5 mobilenet_v2 mobilenet_v3_small regnet_x_400mf regnet_y_400mf
    resnet18 shufflenet_v2_x0_5 squeezenet1_1 swin_v2_t vit_b_32 lraspp_mobilenet_v3_large deeplabv3_mobilenet_v3_large
""".split()  # noqa: SIM905
TIMM = """
    cait_xxs24_224 coat_lite_tiny convit_tiny convnext_atto convnextv2_atto crossvit_tiny_240 cs3darknet_focus_s
    deit_tiny_distilled_patch16_224 dla46_c dpn48b eca_resnext26ts edgenext_xx_small efficientformerv2_s0 efficientvit_b0
    efficientvit_m0 ese_vovnet19b_dw eva02_tiny_patch14_224 fasternet_t0 fastvit_t8 gcvit_xxtiny ghostnetv2_100
    gmlp_ti16_224 hgnetv2_b0 hrnet_w18_small inception_next_atto lcnet_050 levit_128s mambaout_femto maxvit_pico_rw_256
    mixer_s32_224 mixnet_s mobilenetv4_conv_small mobileone_s0 mobilevit_xxs mobilevitv2_050 nf_regnet_b0 pit_ti_224
    poolformer_s12 pvt_v2_b0 repghostnet_050 repvit_m0_9 resnest14d rexnet_100 skresnet18 starnet_s050 swiftformer_xs
    tf_efficientnet_lite0 xcit_nano_12_p16_224 tinynet_e selecsls42b spnasnet_100 hardcorenas_a fbnetc_100
""".split()  # noqa: SIM905
SEGMENTERS = TORCHVISION[-2:]
NAMES = TORCHVISION + TIMM


def exporter_of(name):
    """The two take turns."""
    return list(EXPORTERS)[NAMES.index(name) % 2]


def network_of(name):
    if name in TIMM:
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
