"""`Predictor` makes a teacher of an UpDn model."""

from kddaug_hf.students.updn.predictor import BATCH, Predictor

__all__ = ["BATCH", "Predictor"]
