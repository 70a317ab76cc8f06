"""Random models of the real classes, small enough to build in a test."""

import torch
import transformers as t

WORDS = """
    [PAD] [UNK] [CLS] [SEP] [MASK] yes no red blue 1 2 3 what color is are the how many there a in picture of photo
    circle square triangle diamond pentagon wedge circles squares dog cat ? [DEC]
""".split()
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT, VISION = SIZES | {"vocab_size": len(WORDS)}, SIZES | {"image_size": 32, "patch_size": 8}
SIDES = {"height": 32, "width": 32}
SPECIAL = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}


def tokenizer(**options):
    return t.BertTokenizer(vocab={word: i for i, word in enumerate(WORDS)}, **options)


def without_types():
    return tokenizer(model_input_names=["input_ids", "attention_mask"])


def blip():
    text = TEXT | {"encoder_hidden_size": 16, "sep_token_id": 3, "bos_token_id": len(WORDS) - 1, "pad_token_id": 0}
    model = t.BlipForQuestionAnswering(t.BlipConfig(text_config=text, vision_config=VISION))
    return model, t.BlipProcessor(t.BlipImageProcessorPil(size=SIDES), tokenizer())


def blip2():
    text = {"model_type": "opt", "ffn_dim": 16, "word_embed_proj_dim": 16, **TEXT, **SPECIAL}
    processor = t.Blip2Processor(t.BlipImageProcessorPil(size=SIDES), without_types(), num_query_tokens=2)
    config = t.Blip2Config(
        vision_config=VISION,
        qformer_config=TEXT | {"encoder_hidden_size": 16},
        text_config=text | {"vocab_size": len(WORDS) + 1},
        num_query_tokens=2,
        image_token_index=len(WORDS),
    )
    return t.Blip2ForConditionalGeneration(config), processor


def vilt():
    labels = dict(enumerate(["yes", "no", "mauve", "none", "0", "the"]))
    model = t.ViltForQuestionAnswering(t.ViltConfig(**TEXT, image_size=32, patch_size=8, id2label=labels))
    return model, t.ViltProcessor(t.ViltImageProcessorPil(size={"shortest_edge": 32}, size_divisor=8), tokenizer())


def owlvit():
    model = t.OwlViTForObjectDetection(
        t.OwlViTConfig(text_config=TEXT | SPECIAL, vision_config=VISION, projection_dim=16)
    )
    return model, t.OwlViTProcessor(t.OwlViTImageProcessorPil(size=SIDES), without_types())


def owlv2():
    model = t.Owlv2ForObjectDetection(
        t.Owlv2Config(text_config=TEXT | SPECIAL, vision_config=VISION, projection_dim=16)
    )
    return model, t.Owlv2Processor(t.Owlv2ImageProcessorPil(size=SIDES), without_types())


def clip():
    model = t.CLIPModel(t.CLIPConfig(text_config=TEXT | SPECIAL, vision_config=VISION, projection_dim=8))
    return model, t.CLIPProcessor(t.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=SIDES), without_types())


def siglip():
    model = t.SiglipModel(t.SiglipConfig(text_config=TEXT | SPECIAL, vision_config=VISION))
    return model, t.SiglipProcessor(t.SiglipImageProcessorPil(size=SIDES), tokenizer(model_input_names=["input_ids"]))


def resnet():
    config = t.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8, 16, 16], depths=[1, 1, 1, 1])
    return t.ResNetModel(config), t.ConvNextImageProcessorPil()


def save(kind, folder):
    torch.manual_seed(0)
    model, processor = globals()[kind]()
    for weights in model.parameters():
        if weights.ndim > 1:  # transformers' own start is too small for the input to matter.
            torch.nn.init.normal_(weights, std=0.4)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
