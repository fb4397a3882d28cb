"""Checkpoints of the real architectures with random weights, which need no download."""

from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from quic_ros.models.ofa.checkpoint import Checkpoint
from quic_ros.models.ofa.network import OfaNetwork, OfaShape

MARKERS = ["<|im_start|>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "<image>", *MARKERS]
TINY_TOWER = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}


def tokenizer(size: int) -> Tokenizer:
    """Bytes and some common words, filled up to a vocabulary's size."""
    words = ["Describe", "User", "Assistant", "Ġthe", "Ġfurniture", "Ġwhat", "Ġdoes", "Ġimage"]
    pieces = [*SPECIALS, *sorted(pre_tokenizers.ByteLevel.alphabet()), *words, "ĠYes", "ĠNo"]
    pieces += [f"Ġw{index}" for index in range(size - len(pieces))]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    result = Tokenizer(models.BPE(vocabulary, [], ignore_merges=True))
    result.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    result.decoder = decoders.ByteLevel()
    result.add_special_tokens(SPECIALS)
    return result


def ofa(folder: Path, *, tiny: bool = False) -> Path:
    """OFA-base."""
    torch.manual_seed(0)
    shape = OfaShape(64, 128, 128, 1, 2, 4, "resnet50", 400) if tiny else OfaShape()
    network = OfaNetwork(shape)
    torch.nn.init.normal_(network.encoder.embed_tokens.weight, std=0.05)
    words = tokenizer(min(shape.vocab_size, 50265))
    Checkpoint(network, words, image_size=64 if tiny else 480).write(folder)
    return folder


def smolvlm(folder: Path, *, tiny: bool = False) -> Path:
    """SmolVLM2-500M."""
    vision = {"hidden_size": 768, "num_attention_heads": 12, "image_size": 512, "patch_size": 16}
    text = {
        "model_type": "llama",
        "hidden_size": 960,
        "intermediate_size": 2560,
        "num_hidden_layers": 32,
        "num_attention_heads": 15,
        "num_key_value_heads": 5,
        "vocab_size": 49280,
        "rope_theta": 100000,
    }
    if tiny:
        vision |= TINY_TOWER | {"image_size": 128}
        text |= TINY_TOWER | {"num_key_value_heads": 1, "vocab_size": 400, "initializer_range": 0.2}
    config = transformers.SmolVLMConfig(
        vision_config=vision,
        text_config=text,
        scale_factor=4,
        image_token_id=SPECIALS.index("<image>"),
        pad_token_id=SPECIALS.index("<pad>"),
    )
    return _save(transformers.SmolVLMForConditionalGeneration, config, folder)


def siglip(folder: Path, *, tiny: bool = False) -> Path:
    """SigLIP 2 base, but for most of its word table."""
    sizes = TINY_TOWER if tiny else {}
    config = transformers.SiglipConfig(
        vision_config=sizes,
        text_config=sizes | {"vocab_size": 400, "bos_token_id": 0, "eos_token_id": 2},
    )
    return _save(transformers.SiglipModel, config, folder)


def _save(kind: type, config: transformers.PretrainedConfig, folder: Path) -> Path:
    torch.manual_seed(0)
    kind(config).save_pretrained(folder)
    tokenizer(config.text_config.vocab_size).save(str(folder / "tokenizer.json"))
    return folder
