"""A small SmolVLM with random weights, and what Transformers makes of it and of the real one."""

import tokenizers
import torch
import transformers
from transformers.image_utils import load_image

import decoders

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
SIDE, TILE_TOKENS = 32, 4
SPECIAL = ["<|im_start|>", "<end_of_utterance>", "<image>", "<fake_token_around_image>", "<global-img>"]
SPECIAL += [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]


def save_vlm(folder):
    """With the real model's chat template. A photo is cut into two tiles along its longer side."""
    words = tokenizers.ByteLevelBPETokenizer()
    vocabulary = decoders.SIZES["vocab_size"]
    words.train_from_iterator([decoders.made_up_text()], vocabulary, special_tokens=SPECIAL, show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words._tokenizer, pad_token=SPECIAL[0])
    photos = transformers.Idefics3ImageProcessorPil(
        size={"longest_edge": 2 * SIDE}, max_image_size={"longest_edge": SIDE}
    )
    template = transformers.Idefics3Processor.get_processor_dict(SMOLVLM)[0]["chat_template"]
    transformers.Idefics3Processor(photos, tokenizer, TILE_TOKENS, chat_template=template).save_pretrained(folder)

    torch.manual_seed(0)
    vision = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.Idefics3Config(
        vision_config=vision | {"image_size": SIDE, "patch_size": 8},
        text_config=decoders.SIZES | {"model_type": "llama", "eos_token_id": 1, "bos_token_id": 0, "pad_token_id": 0},
        image_token_id=SPECIAL.index("<image>"),
        scale_factor=2,
        pad_token_id=0,
    )
    model = transformers.Idefics3ForConditionalGeneration(config)
    for name, weight in model.named_parameters():
        weight.data.normal_(int(weight.ndim == 1 and not name.endswith("bias")), 0.12)
    model.save_pretrained(folder)
    return folder


def save_fastvlm(folder):
    """A photo of 128x128 becomes four tokens."""
    words = tokenizers.ByteLevelBPETokenizer()
    controls = ["<|im_start|>", "<|im_end|>", "<image>"]
    words.train_from_iterator(
        [decoders.made_up_text()], decoders.SIZES["vocab_size"], special_tokens=controls, show_progress=False
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words._tokenizer)
    photos = transformers.CLIPImageProcessorPil(
        size={"shortest_edge": 128}, crop_size=128, image_mean=[0] * 3, image_std=[1] * 3
    )
    template = (
        "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% for part in turn.content %}"
        "{{ '<image>' if part.type == 'image' else '\n' + part.text }}{% endfor %}<|im_end|>"
        "{% endfor %}<|im_start|>assistant\n"
    )
    transformers.LlavaProcessor(photos, tokenizer, patch_size=64, chat_template=template).save_pretrained(folder)

    torch.manual_seed(0)
    sizes = {"inference_mode": True, "layers": (1, 2, 1, 1, 1), "embed_dims": (16, 32, 32, 64, 128)}
    config = transformers.FastVlmConfig(
        vision_config={
            "model_type": "timm_wrapper",
            "architecture": "fastvit_mci3",
            "model_args": sizes,
            "hidden_size": 256,
        },
        text_config=decoders.SIZES | {"model_type": "qwen2", "eos_token_id": 1, "bos_token_id": 0},
        image_token_index=2,
    )
    model = transformers.FastVlmForConditionalGeneration(config)
    for name, weight in model.state_dict().items():
        if name.endswith(("running_var", "gamma")):
            weight.uniform_(0.3, 0.9)
        elif weight.ndim > 1:
            weight.normal_(0, 0.12 if "language" in name else 1.3 / weight[0].numel() ** 0.5)
        elif weight.ndim == 1:
            weight.normal_(int(name.endswith("weight")), 0.1)
    model.save_pretrained(folder)
    return folder


class Reference:
    def __init__(self, checkpoint):
        self.processor = transformers.AutoProcessor.from_pretrained(checkpoint, backend="pil")
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(checkpoint, dtype=torch.float32).eval()

    def prepare(self, photos, texts, **options):
        """The photos go with the first of the texts, which are the user's and the assistant's by turns."""
        chat = [
            {"role": ("user", "assistant")[turn % 2], "content": [{"type": "text", "text": text}]}
            for turn, text in enumerate(texts)
        ]
        chat[0]["content"][:0] = [{"type": "image"}] * len(photos)
        prompt = self.processor.apply_chat_template(chat, add_generation_prompt=True)
        images = [load_image(str(photo)) for photo in photos] or None
        return self.processor(text=prompt, images=images, return_tensors="pt", **options)

    @torch.no_grad()
    def greedy(self, inputs, count):
        found = self.model.generate(**inputs, max_new_tokens=count, do_sample=False)
        return found[0, inputs["input_ids"].shape[1] :].tolist()

    @torch.no_grad()
    def regrets(self, inputs, generated):
        """How much less likely, in nats, each generated token is than the float model's own choice there."""
        tokens = torch.cat([inputs["input_ids"], torch.tensor([generated[:-1]], dtype=torch.long)], 1)
        logits = self.model(input_ids=tokens, pixel_values=inputs["pixel_values"]).logits[0, -len(generated) :]
        return (logits.max(-1).values - logits[range(len(generated)), generated]).numpy()
