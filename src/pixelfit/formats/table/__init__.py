"""Scattered samples from CSV, TSV and XYZ text."""

from .columns import Wanted as Wanted
from .samples import Samples as Samples
from .samples import read_samples as read_samples
