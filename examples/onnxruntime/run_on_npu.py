"""Runs a model from `hexport export --as onnx-epcontext` in ONNX Runtime's QNN provider.

pip install onnxruntime onnxruntime-qnn
python run_on_npu.py MODEL.onnx INPUTS.npz OUTPUTS.npz

On a board that is the NPU; on x86-64 it is Qualcomm's emulator. Both .npz files hold arrays by name.
"""

import sys

import numpy as np
import onnxruntime
import onnxruntime_qnn


def open_on_npu(model: str) -> onnxruntime.InferenceSession:
    provider = onnxruntime_qnn.get_ep_name()
    onnxruntime.register_execution_provider_library(provider, onnxruntime_qnn.get_library_path())
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider]
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(devices[:1], {"backend_path": onnxruntime_qnn.get_qnn_htp_path()})
    return onnxruntime.InferenceSession(model, options)


def main(model: str, inputs: str, outputs: str) -> None:
    session = open_on_npu(model)
    names = [output.name for output in session.get_outputs()]
    results = session.run(names, dict(np.load(inputs)))
    np.savez(outputs, **dict(zip(names, results, strict=True)))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
