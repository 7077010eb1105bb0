"""Converts a network for LiteRT by Google's own converter, which needs another PyTorch and so another environment.

    to_litert.py NAME FOLDER

FOLDER has weights.pt and calibration.npy, and gets a .tflite file for f32 and for each of the quantizer's int8 recipes.
"""

import sys
from pathlib import Path

import litert_torch
import numpy as np
import torch
from ai_edge_quantizer import quantizer, recipe

from networks import NETWORKS


def main(name: str, folder: Path) -> None:
    module = NETWORKS[name].make().eval()
    module.load_state_dict(torch.load(folder / "weights.pt"))
    pictures = np.load(folder / "calibration.npy").transpose(0, 2, 3, 1)[:, None].copy()  # Its kernels' own order.
    module = litert_torch.to_channel_last_io(module, args=[0]).eval()
    floats = str(folder / "unfinished.tflite")
    litert_torch.convert(module, (torch.from_numpy(pictures[0]),)).export(floats)
    for route, rules in {"dynamic": recipe.dynamic_wi8_afp32(), "static": recipe.static_wi8_ai8()}.items():
        maker = quantizer.Quantizer(floats, rules)
        samples = {"serving_default": [{"args_0": picture} for picture in pictures]}
        ranges = maker.calibrate(samples) if maker.need_calibration else None
        (folder / f"{route}.tflite").write_bytes(maker.quantize(ranges).quantized_model)
    Path(floats).replace(folder / "f32.tflite")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
