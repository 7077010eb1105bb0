"""Has ONNX Runtime's QNN provider compile models into one context binary, which owes nothing to hexport.

python ort_context.py MODEL.onnx...

It is a program, since Qualcomm's library can crash. The binary appears beside the first model.
"""

import sys

import onnxruntime
import onnxruntime_qnn

provider = onnxruntime_qnn.get_ep_name()
onnxruntime.register_execution_provider_library(provider, onnxruntime_qnn.get_library_path())
devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider]
models, sessions = sys.argv[1:], []
for model in models:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("ep.context_enable", "1")
    if len(models) > 1:
        options.add_session_config_entry("ep.share_ep_contexts", "1")
        options.add_session_config_entry("ep.stop_share_ep_contexts", str(int(model == models[-1])))
    settings = {"backend_path": onnxruntime_qnn.get_qnn_htp_path(), "soc_model": "77", "htp_arch": "73"}
    options.add_provider_for_devices(devices[:1], settings)
    sessions.append(onnxruntime.InferenceSession(model, options))
