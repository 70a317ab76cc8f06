"""Random models of the real classes, small enough to build in a test."""

import torch
import transformers as t
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from kddaug_hf.models.chat.processing import without_videos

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
    labels = dict(enumerate(["yes", "no", "mauve", "none", "None", " "]))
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


CONTROL = """
    <end> <start> <user> <model> <image> <fake_token_around_image> <end_of_utterance> <global-img> <video>
    <vision_start> <vision_end>
""".split()
CHAT_WORDS = [*WORDS, *CONTROL, ".", ","]
ID = {word: i for i, word in enumerate(CHAT_WORDS)}
CHAT_TEXT = SIZES | {"vocab_size": len(ID), "num_key_value_heads": 1, "head_dim": 8, "pad_token_id": 0}
CHAT_TEXT |= {"bos_token_id": ID["<start>"], "eos_token_id": ID["<end>"]}
CHAT_TEMPLATE = (
    "<start>{% for message in messages %}{{ '<user>' if message.role == 'user' else '<model> ' }}"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}{{ part.text if part.type == 'text' else 'PICTURE' }}{% endfor %}{% endif %}"
    "<end> . {% endfor %}{% if add_generation_prompt %}<model>{% endif %}"
)


def chat_parts(picture="<image>", **named_tokens):
    """A tokenizer of whole words, and a chat template in which `picture` stands for the picture."""
    words = Tokenizer(models.WordLevel(ID, unk_token="[UNK]"))
    words.normalizer = normalizers.Lowercase()
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.add_special_tokens(CONTROL)
    named = {"image_token": "<image>", "video_token": "<video>", **named_tokens}
    special = {"pad_token": "[PAD]", "unk_token": "[UNK]", "bos_token": "<start>", "eos_token": "<end>"}
    return {
        "tokenizer": t.PreTrainedTokenizerFast(tokenizer_object=words, extra_special_tokens=named, **special),
        "chat_template": CHAT_TEMPLATE.replace("PICTURE", picture),
    }


def idefics3():
    text = CHAT_TEXT | {"model_type": "llama"}
    config = t.Idefics3Config(text_config=text, vision_config=VISION, image_token_id=ID["<image>"], pad_token_id=0)
    pictures = t.Idefics3ImageProcessorPil(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    return t.Idefics3ForConditionalGeneration(config), t.Idefics3Processor(pictures, image_seq_len=4, **chat_parts())


def thinking():
    """Its template opens the reasoning with "," and closes it with "?", as others do with <think> and </think>."""
    model, processor = idefics3()
    template = processor.chat_template.replace("'<model> '", "'<model> , ? '")
    processor.chat_template = template.replace("<model>{% endif %}", "<model> ,{% endif %}")
    return model, processor


def smolvlm():
    text = CHAT_TEXT | {"model_type": "llama"}
    config = t.SmolVLMConfig(text_config=text, vision_config=VISION, image_token_id=ID["<image>"], pad_token_id=0)
    pictures = t.SmolVLMImageProcessorPil(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    processor = without_videos(t.SmolVLMProcessor)(pictures, video_processor=None, image_seq_len=4, **chat_parts())
    return t.SmolVLMForConditionalGeneration(config), processor


def llava(family="Llava", model_options=None, **picture_options):
    config = getattr(t, f"{family}Config")(
        text_config=CHAT_TEXT | {"model_type": "llama"},
        vision_config=VISION | {"model_type": "clip_vision_model"},
        image_token_index=ID["<image>"],
        **(model_options or {}),
    )
    picture_class = t.LlavaNextImageProcessorPil if family == "LlavaNext" else t.CLIPImageProcessorPil
    processor = (t.LlavaNextProcessor if family == "LlavaNext" else t.LlavaProcessor)(
        picture_class(size={"shortest_edge": 32}, crop_size=SIDES, **picture_options),
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        **chat_parts(),
    )
    return getattr(t, f"{family}ForConditionalGeneration")(config), processor


def llava_next():
    grids = {"image_grid_pinpoints": [[32, 64], [64, 32]]}
    return llava("LlavaNext", grids, **grids)


def llava_onevision():
    grids = {"image_grid_pinpoints": [[32, 64], [64, 32]]}
    config = t.LlavaOnevisionConfig(
        text_config=CHAT_TEXT | {"model_type": "qwen2"},
        vision_config=VISION | {"model_type": "siglip_vision_model"},
        image_token_index=ID["<image>"],
        **grids,
    )
    pictures = t.LlavaOnevisionImageProcessorPil(size=SIDES, **grids)
    options = {"num_image_tokens": 16, "vision_feature_select_strategy": "full"}
    processor = without_videos(t.LlavaOnevisionProcessor)(pictures, **options, **chat_parts())
    return t.LlavaOnevisionForConditionalGeneration(config), processor


def vipllava():
    """A chat model of a type that has no packed path."""
    return llava("VipLlava", {"vision_feature_layers": [-1, -2]})


def qwen(family, **vision):
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    config = getattr(t, f"{family}Config")(
        text_config=CHAT_TEXT | {"rope_parameters": rope},
        vision_config={"depth": 2, "hidden_size": 16, "num_heads": 2, "patch_size": 4, **vision},
        image_token_id=ID["<image>"],
        video_token_id=ID["<video>"],
        vision_start_token_id=ID["<vision_start>"],
        vision_end_token_id=ID["<vision_end>"],
    )
    pictures = t.Qwen2VLImageProcessorPil(patch_size=4, size={"shortest_edge": 64, "longest_edge": 1024})
    parts = chat_parts("<vision_start><image><vision_end>")
    processor = without_videos(getattr(t, f"{family}Processor"))(pictures, **parts)
    return getattr(t, f"{family}ForConditionalGeneration")(config), processor


def qwen2_vl():
    return qwen("Qwen2VL", embed_dim=16)


def qwen2_5_vl():
    return qwen("Qwen2_5_VL", out_hidden_size=16, intermediate_size=16, window_size=16, fullatt_block_indexes=[1])


def qwen3_vl():
    sizes = {"out_hidden_size": 16, "intermediate_size": 16, "num_position_embeddings": 16}
    return qwen("Qwen3VL", deepstack_visual_indexes=[0], **sizes)


def save(kind, folder):
    torch.manual_seed(0)
    model, processor = globals()[kind]()
    for weights in model.parameters():
        if weights.ndim > 1:  # transformers' own start is too small for the input to matter.
            torch.nn.init.normal_(weights, std=0.4)
    if getattr(processor, "chat_template", None):
        unsaid = [ID[word] for word in ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *CONTROL[1:])]
        model.get_output_embeddings().weight.data[unsaid] = 0  # Or its replies could be empty.
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
