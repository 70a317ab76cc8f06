"""The files of a model's folder, besides its card."""

RECORD = "training.json"
MODEL_FILES = ["config.json", "model.safetensors", RECORD]
