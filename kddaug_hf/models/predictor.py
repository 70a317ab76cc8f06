"""`Predictor` makes a teacher of an UpDn model."""

from kddaug_hf.students.updn.predictor import Predictor

__all__ = ["Predictor"]
