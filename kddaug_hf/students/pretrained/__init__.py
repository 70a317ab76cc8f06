"""Pretrained networks as students: BLIP and chat models, tuned with LoRA."""
