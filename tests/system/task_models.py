"""Small checkpoints of the families that have a task, and Transformers' own results for them."""

import json

import numpy as np
import tokenizers
import torch
import transformers as t
from PIL import Image
from tokenizers import models, normalizers, pre_tokenizers, processors, trainers
from transformers.image_utils import load_image

import decoders
from references import make_photo, randomize

LABELS = dict(enumerate(["ant", "bee", "cat", "dog", "eel"]))
SIZE = {"height": 64, "width": 96}
TOWER = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2, "intermediate_size": 48}
TEXTS = ["A photo of a cat.", "the  DOG's bark, naïvely", "x", " ".join(["word"] * 9)]


def photos_of_each_shape(folder):
    """A wide one, a tall one, and one that its EXIF turns."""
    folder.mkdir(exist_ok=True)
    make_photo(0, (150, 70)).save(folder / "wide.png")
    make_photo(1, (61, 133)).save(folder / "tall.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    make_photo(2, (120, 90)).save(folder / "turned.jpg", exif=exif)
    return sorted(folder.iterdir())


def detr(backbone=None, **more):
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48}
    backbone = backbone or t.ResNetConfig(
        embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1], out_features=["stage2"]
    )
    config = t.DetrConfig(backbone_config=backbone, num_queries=30, id2label=LABELS, **sizes, **more)
    return t.DetrForObjectDetection(config), t.DetrImageProcessor(size=SIZE)


def rt_detr(layer_type="basic", config=t.RTDetrConfig, kind=t.RTDetrForObjectDetection, **more):
    widths = {"embedding_size": 8, "hidden_sizes": [8, 16, 24, 32], "depths": [1, 2, 1, 1], "out_indices": [2, 3, 4]}
    sizes = {
        "d_model": 32,
        "encoder_hidden_dim": 32,
        "decoder_in_channels": [32] * 3,
        "encoder_in_channels": [16, 24, 32],
    }
    sizes |= {"encoder_ffn_dim": 48, "decoder_ffn_dim": 48, "decoder_layers": 2, "decoder_attention_heads": 2}
    backbone = t.RTDetrResNetConfig(layer_type=layer_type, **widths)
    return kind(
        config(backbone_config=backbone, num_queries=20, id2label=LABELS, **sizes, **more)
    ), t.RTDetrImageProcessor(size=SIZE)


def dino(version):
    sizes = TOWER | {
        "num_hidden_layers": 5,
        "out_indices": [1, 2, 4, 5],
        "reshape_hidden_states": False,
        "patch_size": 8,
    }
    return t.Dinov2Config(image_size=32, **sizes) if version == 2 else t.DINOv3ViTConfig(num_register_tokens=4, **sizes)


NECK = {"neck_hidden_sizes": [8, 16, 24, 32], "fusion_hidden_size": 16}


def depth_anything(version=2, **more):
    config = t.DepthAnythingConfig(
        backbone_config=dino(version), reassemble_hidden_size=32, patch_size=8, **NECK, **more
    )
    return t.DepthAnythingForDepthEstimation(config), t.DPTImageProcessor(
        size={"height": 54, "width": 74}, ensure_multiple_of=8
    )


def dpt(version=2, **more):
    processor = t.DPTImageProcessor(size={"height": 56, "width": 72})
    return t.DPTForDepthEstimation(t.DPTConfig(backbone_config=dino(version), **NECK, **more)), processor


def segformer(kind=t.SegformerForSemanticSegmentation):
    sizes = {"hidden_sizes": [8, 16, 24, 32], "depths": [1, 2, 1, 1], "num_attention_heads": [1, 2, 3, 4]}
    return kind(t.SegformerConfig(decoder_hidden_size=24, id2label=LABELS, **sizes)), t.SegformerImageProcessor(
        size=SIZE
    )


VISION = {
    "detr": detr,
    "detr on timm": lambda: detr(
        t.TimmBackboneConfig(backbone="resnet18", out_indices=[1, 2, 3, 4]), auxiliary_loss=True
    ),
    "rt-detr": lambda: rt_detr(hidden_expansion=0.5),
    "rt-detr v2": lambda: rt_detr(
        "bottleneck", t.RTDetrV2Config, t.RTDetrV2ForObjectDetection, decoder_offset_scale=0.3
    ),
    "depth anything": depth_anything,
    "metric depth on dinov3": lambda: depth_anything(3, depth_estimation_type="metric", max_depth=20),
    "dpt": lambda: dpt(use_batch_norm_in_fusion_residual=True),
    "dpt on dinov3": lambda: dpt(3, readout_type="ignore"),
    "segformer": segformer,
}


def with_class_tokens(model):
    """Transformers' necks take the first token for the class token, which its DINOv3 backbone has already dropped."""
    backbone = model.backbone
    backbone.config.return_class_token = True
    backbone.forward_with_filtered_kwargs = lambda pixels, **_: with_first(backbone(pixels))

    def with_first(result):
        result.feature_maps = [
            torch.cat([c[:, None], p], 1) for c, p in zip(result.cls_tokens, result.feature_maps, strict=True)
        ]
        return result


def save_vision(name, folder):
    model, processor = VISION[name]()
    randomize(model)
    if hasattr(model, "neck"):  # Or the last ReLU may leave only zeros.
        list(model.head.parameters())[-1].data.fill_(0 if "metric" in name else 8)
    model.save_pretrained(folder), processor.save_pretrained(folder)
    if "dinov3" in name:
        with_class_tokens(model)
    return model, processor


@torch.no_grad()
def result_of(model, processor, photo, threshold=0.5, **sizes):
    """Detections as rows of a class, a score and a box, the best first; a mask; or a depth."""
    image = load_image(str(photo))
    outputs, size = model(**processor(image, return_tensors="pt", **sizes)), {"target_sizes": [image.size[::-1]]}
    if "pred_boxes" in outputs:
        found = processor.post_process_object_detection(outputs, threshold, **size)[0]
        rows = torch.column_stack([found["labels"], found["scores"], found["boxes"]]).numpy()
        return rows[np.argsort(-rows[:, 1], stable=True)]
    if "predicted_depth" in outputs:
        return processor.post_process_depth_estimation(outputs, **size)[0]["predicted_depth"].numpy()
    return processor.post_process_semantic_segmentation(outputs, **size)[0].numpy()


def ours(result):
    """The same from one of `run`'s results."""
    if "detections" in result:
        return np.array([[each["index"], each["score"], *each["box"]] for each in result["detections"]]).reshape(-1, 6)
    return np.load(result["depth"]) if "depth" in result else np.array(Image.open(result["mask"]))


def assert_same_result(actual, expected):
    assert actual.shape == expected.shape
    assert expected.std() > 0
    if expected.dtype.kind == "i":
        assert (actual == expected).mean() > 0.998
    elif expected.shape[1] == 6:
        distances = np.abs((actual[:, None] - expected) * [1, 10, 1, 1, 1, 1]).max(-1)
        assert max(distances.min(0).max(), distances.min(1).max()) < 0.05
    else:
        np.testing.assert_allclose(actual, expected, atol=2e-3 * expected.std())


def mean_average_precision(truth, found):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    coco = COCO(truth)
    evaluation = COCOeval(coco, coco.loadRes(found), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    return evaluation.stats[0]


def tokenizer_of(kind, **more):
    """Trained on made-up words, and laid out as BERT's, SigLIP's or CLIP's is."""
    first, last, unknown = special = ["<s>", "</s>", "<unk>"]
    options = {"vocab_size": 600 if kind == "clip" else 90, "special_tokens": special, "show_progress": False}
    if kind == "bert":
        tokenizer, trainer = (
            tokenizers.Tokenizer(models.WordPiece(unk_token=unknown)),
            trainers.WordPieceTrainer(**options),
        )
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    elif kind == "siglip":
        tokenizer, trainer = (
            tokenizers.Tokenizer(models.Unigram()),
            trainers.UnigramTrainer(unk_token=unknown, **options),
        )
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Metaspace()
    else:
        tokenizer = t.CLIPTokenizer().backend_tokenizer
        letters = sorted(pre_tokenizers.ByteLevel.alphabet())
        words = [*special, *letters, *(letter + "</w>" for letter in letters), "th", "the</w>", "at</w>"]
        merges = [("t", "h"), ("th", "e</w>"), ("a", "t</w>")]
        tokenizer.model = models.BPE(
            {word: index for index, word in enumerate(words)}, merges, end_of_word_suffix="</w>"
        )
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(json.loads(tokenizer.to_str()) | {"added_tokens": []}))
    if kind != "clip":
        tokenizer.train_from_iterator([decoders.made_up_text(400), *TEXTS[:1]], trainer)
    template = f"$A {last}" if kind == "siglip" else f"{first} $A {last}"
    tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=[(first, 0), (last, 1)])
    return t.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=last, **more)


def save_towers(kind, folder):
    sizes = {
        "text_config": TOWER | {"vocab_size": 600, "max_position_embeddings": 16, "bos_token_id": 0, "eos_token_id": 1}
    }
    sizes["vision_config"] = TOWER | {"image_size": 32, "patch_size": 8}
    if kind == "clip":
        model = t.CLIPModel(t.CLIPConfig(projection_dim=24, **sizes))
        processor = t.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    else:
        model, processor = (
            t.SiglipModel(t.SiglipConfig(**sizes)),
            t.SiglipImageProcessor(size={"height": 32, "width": 32}),
        )
    parts = randomize(model), processor, tokenizer_of(kind)
    model.logit_scale.data.fill_(2)
    for part in parts:
        part.save_pretrained(folder)
    return parts


@torch.no_grad()
def matches_of(model, processor, tokenizer, photos, texts):
    """Transformers' outputs, and its probability for each photo and text."""
    length = model.config.text_config.max_position_embeddings
    ids = tokenizer(texts, padding="max_length", truncation=True, max_length=length, return_tensors="pt")["input_ids"]
    outputs = model(ids, processor([load_image(str(photo)) for photo in photos], return_tensors="pt")["pixel_values"])
    logits = outputs.logits_per_image
    return outputs, (logits.softmax(1) if model.config.model_type == "clip" else logits.sigmoid()).numpy()


WORDS = TOWER | {"vocab_size": 90, "max_position_embeddings": 142}
ENCODERS = {
    "bert": lambda: t.BertForMaskedLM(t.BertConfig(**WORDS)),
    "distilbert": lambda: t.DistilBertModel(
        t.DistilBertConfig(dim=32, n_heads=2, n_layers=2, hidden_dim=48, vocab_size=90, max_position_embeddings=140)
    ),
    "xlm-roberta": lambda: t.XLMRobertaModel(
        t.XLMRobertaConfig(pad_token_id=90, **WORDS | {"vocab_size": 91, "max_position_embeddings": 231})
    ),
    "mpnet": lambda: t.MPNetModel(t.MPNetConfig(**WORDS)),
}


def save_encoder(name, folder, pooling=None, normalizes=False):
    model, tokenizer = (
        randomize(ENCODERS[name]()),
        tokenizer_of("bert", truncation_side="left" if name == "mpnet" else "right"),
    )
    model.save_pretrained(folder), tokenizer.save_pretrained(folder)
    if pooling:
        modules = [("", "Transformer"), ("1_Pooling", "Pooling"), ("2_Normalize", "Normalize")][: 2 + normalizes]
        (folder / "1_Pooling").mkdir()
        (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
        listed = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in modules]
        (folder / "modules.json").write_text(json.dumps(listed))
    return model.base_model, tokenizer


def save_stub_encoder(folder, vocabulary):
    sizes = {"hidden_size": 4, "num_attention_heads": 1, "num_hidden_layers": 1, "intermediate_size": 4}
    t.BertModel(t.BertConfig(vocab_size=vocabulary, **sizes)).save_pretrained(folder)


@torch.no_grad()
def tokens_of(model, tokenizer, text, most):
    ids = tokenizer(text, truncation=True, max_length=most, return_tensors="pt")["input_ids"]
    positions = {"position_ids": torch.arange(ids.shape[1])[None] + 2} if model.config.model_type == "mpnet" else {}
    return model(ids, **positions).last_hidden_state[0].numpy()
