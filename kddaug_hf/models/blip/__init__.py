"""BLIP for visual question answering, with each picture encoded once and its questions packed together."""

from kddaug_hf.models.blip.answers import LONGEST_ANSWER
from kddaug_hf.models.blip.network import BlipNetwork

__all__ = ["LONGEST_ANSWER", "BlipNetwork"]
