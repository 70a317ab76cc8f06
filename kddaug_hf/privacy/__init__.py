"""What may leave the user's machine: of a picture, only its pixels, orientation and colour."""

from kddaug_hf.privacy.pictures import clean_picture

__all__ = ["clean_picture"]
