"""Draw the README's picture: real noise, removed with no settings.

    python benchmarks/front_picture.py docs/real.png

Both images come with scikit-image. The Hubble eXtreme Deep Field is NASA's, and in the public
domain. The retina is from the High-Resolution Fundus database, under CC0 from Andreas Maier.
"""

import sys

import numpy as np
from PIL import Image
from skimage import data

import pixelfit as pf

SIDE, GAP = 306, 8


def panels() -> list[np.ndarray]:
    """Each image, then its result, both on one scale from 0 to 1."""
    sky, retina = data.hubble_deep_field(), data.microaneurysms()
    pairs = [(image, pf.denoise(image, dtype="float32")) for image in (sky, retina)]
    return [
        *(np.sqrt(image[306:408, 390:492].clip(0) / 255) for image in pairs[0]),
        *((image - 60.0) / 64 for image in pairs[1]),
    ]


def main(path: str) -> None:
    sheet = Image.new("RGB", (4 * SIDE + 5 * GAP, SIDE), "white")
    for number, panel in enumerate(panels()):
        picture = Image.fromarray(np.rint(255 * panel.clip(0, 1)).astype(np.uint8))
        left = number * (SIDE + GAP) + 2 * GAP * (number // 2)
        sheet.paste(picture.resize((SIDE, SIDE), Image.Resampling.NEAREST), (left, 0))
    sheet.save(path, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
