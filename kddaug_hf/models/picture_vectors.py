"""A vector for each picture, whose cosines say which pictures are alike."""

from collections.abc import Sequence

import numpy as np

from kddaug_hf.models.answering import Pictures
from kddaug_hf.models.blip import BlipNetwork
from kddaug_hf.progress import bar


def picture_vectors(network: BlipNetwork, pictures: Pictures, images: Sequence[str]) -> dict[str, np.ndarray]:
    """The vision tower's summary token for each of the `images`. Teachers and students reuse the encoding."""
    return {
        image: network.patches(pictures, image)[0].float().cpu().numpy().copy()
        for image in bar("Encoding pictures", images)
    }
