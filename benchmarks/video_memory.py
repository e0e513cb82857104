"""Peak memory and time of the command on a generated clip, and on one ten times as long.

python benchmarks/video_memory.py [--frames 80] [--size 180 320]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pictures import print_row

COMMANDS = (["denoise", "--effort=fast"], ["upscale", "--effort=fast"], ["retime"])


def write_clip(path: Path, frames: int, height: int, width: int) -> None:
    """A noisy pan, round and round, across a photograph."""
    import av
    import numpy as np
    from skimage import data

    picture, random = np.tile(data.astronaut(), (4, 4, 1)), np.random.default_rng(0)
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 25, {"crf": "12"}, width=width, height=height)
        for number in range(frames):
            top, left = (100 + round(90 * wave(number / 30)) for wave in (np.sin, np.cos))
            pixels = random.normal(picture[top : top + height, left : left + width], 8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels.clip(0, 255).astype("u1"))))
        file.mux(stream.encode(None))


def cost(*words: object) -> tuple[float, float]:
    """Peak MiB, and seconds."""
    start = time.perf_counter()
    child = subprocess.Popen([Path(sys.executable).with_name("pixelfit"), *words])
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit("the command failed")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return peak, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=80)
    parser.add_argument("--size", type=int, nargs=2, default=[180, 320])
    arguments = parser.parse_args()
    counts = arguments.frames, 10 * arguments.frames
    print_row(["Command", *(f"{n:,} frames, MiB" for n in counts), "Frames a second"], heading=True)
    with tempfile.TemporaryDirectory() as folder:
        clips = [Path(folder, f"{count}.mp4") for count in counts]
        for clip, count in zip(clips, counts, strict=True):
            write_clip(clip, count, *arguments.size)
        output = ["-o", Path(folder, "out.mp4"), "--overwrite", "--quiet"]
        for words in COMMANDS:
            # The first run may compile, which would raise its peak.
            _, (short, _), (long, seconds) = (cost(*words, c, *output) for c in [clips[0], *clips])
            rate = counts[1] / seconds
            print_row([f"`{' '.join(words)}`", f"{short:.0f}", f"{long:.0f}", f"{rate:.1f}"])


if __name__ == "__main__":
    main()
