"""Reads a recording with ffmpeg."""

import io
import json
import subprocess

from PIL import Image, ImageChops, ImageStat


def run(command, webm):
    done = subprocess.run(command, input=webm, capture_output=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, b""), done.stderr
    return done.stdout


class Video:
    """`times` are the frames' in ms, and `keys` the indexes of the key frames."""

    def __init__(self, webm):
        self.webm = webm
        found = json.loads(run(["ffprobe", "-v", "error", "-of", "json", "-show_entries",
                                "packet=pts,flags:format=duration", "-"], webm))
        self.times = [packet["pts"] for packet in found["packets"]]
        self.keys = [i for i, packet in enumerate(found["packets"]) if "K" in packet["flags"]]
        self.duration_ms = round(float(found["format"]["duration"]) * 1000)

    def frame(self, index):
        select = f"select=eq(n\\,{index % len(self.times)})"
        return Image.open(io.BytesIO(run(
            ["ffmpeg", "-v", "error", "-i", "-", "-vf", select, "-fps_mode", "passthrough",
             "-f", "image2pipe", "-c:v", "ppm", "-"], self.webm)))

    def at(self, t_ms):
        return self.frame(max(i for i, time in enumerate(self.times) if time <= t_ms))


def distance(one, other):
    """The root mean square of the differences in brightness, from 0 to 255."""
    return ImageStat.Stat(ImageChops.difference(one.convert("L"), other.convert("L"))).rms[0]
