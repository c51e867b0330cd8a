"""A picture's pixels as a table."""

import warnings
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from warptally.cli.array_table import ArrayTable
from warptally.cli.terminal import notice

FORMATS = ["PNG", "JPEG", "GIF", "TIFF", "BMP", "WEBP"]
DEEP_GREYS = ("I", "F")  # how the modes of more than 8 bits start


class ImageTable(ArrayTable):
    has_header = True

    def __init__(self, name: str, file: IO[bytes]) -> None:
        from PIL import Image, ImageOps

        try:
            with warnings.catch_warnings(action="ignore"):
                image = Image.open(file, formats=FORMATS)
                if getattr(image, "is_animated", False):
                    notice(f"{name}: using only the first frame")
                if image.has_transparency_data:
                    notice(f"{name}: transparency is left out")
                upright = ImageOps.exif_transpose(image)
                is_grey = upright.mode in ("1", "L", "LA") or upright.mode.startswith(DEEP_GREYS)
                if not upright.mode.startswith(DEEP_GREYS):
                    upright = upright.convert("L" if is_grey else "RGB")
                pixels = np.asarray(upright)
        except MemoryError:
            raise
        except Exception as error:  # Each of Pillow's decoders fails in its own way.
            raise ValueError(f"{name} cannot be read as an image: {error}") from error
        self._shape, self._dtype = pixels.shape, pixels.dtype
        super().__init__(name, pixels.reshape(-1, 1 if is_grey else 3))
        self.column_names = ["grey"] if is_grey else ["red", "green", "blue"]

    def colours(self, centers: NDArray[Any]) -> NDArray[Any]:
        """The nearest that a PNG of this picture can have."""
        depth = np.uint8 if self._dtype == np.uint8 else np.uint16
        return np.asarray(np.clip(np.rint(centers), 0, np.iinfo(depth).max), depth)

    def write_painted(self, file: IO[bytes], centers: NDArray[Any], labels: NDArray[Any]) -> None:
        from PIL import Image

        Image.fromarray(self.colours(centers)[labels].reshape(self._shape)).save(file, "PNG")
