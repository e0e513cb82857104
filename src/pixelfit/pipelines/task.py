"""What to do to each file, and where its results go."""

from dataclasses import dataclass
from pathlib import Path

from ..formats.registry import suffix_of
from ..tasks.request import Request


@dataclass(frozen=True)
class FileTask:
    request: Request  # `missing`, `noise` and `psf` may be paths
    axes: str | None = None
    overwrite: bool = False
    lossless: bool = False
    scheduler: str | None = None
    resume: bool = False
    at: tuple[int, ...] | None = None  # these two place the window of a report
    size: int | None = None


@dataclass(frozen=True)
class Route:
    source: Path
    output: Path
    std: Path | None = None
    report: Path | None = None
    save_psf: Path | None = None
    draws: int | None = None  # so many numbered files take the output's place
    slices: tuple[tuple["Route", ...], ...] = ()  # of a DICOM series, by time and then by position

    @property
    def parts(self) -> list["Route"]:
        """A route for each file that is read."""
        return [part for volume in self.slices for part in volume] or [self]

    @property
    def outputs(self) -> list[Path]:
        if self.draws is None:
            return [self.output]
        ending = suffix_of(self.output) or self.output.suffix
        cut, digits = len(self.output.name) - len(ending), len(str(self.draws))
        stem, ending = self.output.name[:cut], self.output.name[cut:]
        numbers = range(1, self.draws + 1)
        return [self.output.with_name(f"{stem}-{number:0{digits}}{ending}") for number in numbers]

    @property
    def targets(self) -> list[Path]:
        return [*self.results, *(path for path in (self.report, self.save_psf) if path is not None)]

    @property
    def results(self) -> list[Path]:
        """The targets that have the image's own form."""
        return [path for path in (*self.outputs, self.std) if path is not None]
