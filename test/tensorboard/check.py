"""Reads the logs of a killed run with TensorBoard, and compares them with PyTorch's.

Usage: check.py TH, in a Python that has tensorboard and torch.
"""

import html
import io
import json
import pathlib
import re
import subprocess
import sys
import tempfile
import unittest

import numpy as np
import torch.utils.tensorboard
from PIL import Image
from tensorboard import plugin_util
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.util.tensor_util import make_ndarray

TH = sys.argv.pop(1)
TEXTS = [
    "plain words, snake_case and déjà vu: 1 > 0",
    "two\nlines",
    "a * b * c and _d_",
    "<unk> <b>x</b> &amp; <script>alert(1)</script>",
    "![picture](picture.png) [link](page.html)",
    "# no heading",
    "title\n===",
    "1. no list\n- nor this",
    "    indented",
    "a | b\n--|--\n1 | 2",
    "```\nfence\n````\n<b>after</b>",
    "~~~\nfence\n~~~",
    "back\\*slash",
]


def setUpModule():
    global root
    folder = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(folder.cleanup)
    root = pathlib.Path(folder.name)
    (root / "texts.json").write_text("".join(json.dumps(text) + "\n" for text in TEXTS))
    status = subprocess.run([TH, pathlib.Path(__file__).with_name("write.lua"), root]).returncode
    assert status == -9, f"write.lua ended with {status}"
    with torch.utils.tensorboard.SummaryWriter(root / "pytorch") as writer:
        values = np.sin(np.arange(1, 100001)) ** 3
        writer.add_histogram("default", values, 1)
        writer.add_histogram("even", values, 1, bins=17)
        writer.add_histogram("edges", values, 1, bins=[-1, -0.25, 0, 0.5, 1])
        pixels = (np.arange(10 * 3 * 4 * 5) % 256).astype(np.uint8).reshape(10, 3, 4, 5)
        writer.add_images("batch", pixels, 1)
        writer.add_image("floats", pixels[1], 1)
        writer.add_image("last", pixels[1].transpose(1, 2, 0), 1, dataformats="HWC")
        writer.add_image("grey", pixels[1][0], 1, dataformats="HW")


def read(run, reader=event_accumulator):
    """The other reader is that of the server."""
    return reader.EventAccumulator(str(root / run), size_guidance={"tensors": 0}).Reload()


def tensors(run, tag):
    events = read(run, plugin_event_accumulator).Tensors(tag)
    return [(event.step, make_ndarray(event.tensor_proto).tolist()) for event in events]


def pixels_of(run, tag):
    image = read(run).Images(tag)[0]
    decoded = Image.open(io.BytesIO(image.encoded_image_string))
    assert decoded.size == (image.width, image.height)
    return np.array(decoded.convert("RGB"))


class Logs(unittest.TestCase):
    def test_scalars(self):
        events = read("kinds").Scalars("loss/é")
        np.testing.assert_equal([e.value for e in events], [0.5, 0, -3, np.nan, np.inf, -np.inf])
        self.assertEqual(
            [(e.step, e.wall_time) for e in events], [(i, 1000 + i) for i in range(1, 7)]
        )
        self.assertEqual(tensors("kinds", "exact"), [(2**40, 1 + 2**-40)])
        self.assertEqual(tensors("kinds", "new"), [(7, 1.5)])
        self.assertEqual(tensors("kinds/both_ways_up", "both/ways"), [(3, 1)])
        self.assertEqual(tensors("kinds/both_ways_..%2Fdown", "both/ways"), [(3, -1)])

    def test_histograms_are_pytorchs(self):
        for tag in ("default", "even", "edges"):
            ours, theirs = (
                read(run).Histograms(tag)[0].histogram_value for run in ("kinds", "pytorch")
            )
            self.assertEqual(ours.bucket, theirs.bucket)
            for field in ("min", "max", "num", "sum", "sum_squares", "bucket_limit"):
                np.testing.assert_allclose(getattr(ours, field), getattr(theirs, field), atol=1e-12)

    def test_histograms_count_apart_what_is_not_finite(self):
        self.assertEqual(sum(bin[2] for bin in tensors("kinds", "broken")[0][1]), 2)
        self.assertEqual(tensors("kinds", "broken/nonFinite"), [(1, 2)])
        self.assertEqual(tensors("kinds", "lost"), [(1, [])])

    def test_pictures_are_pytorchs(self):
        for tag in ("batch", "floats", "last", "grey"):
            np.testing.assert_equal(pixels_of("kinds", tag), pixels_of("pytorch", tag))

    def test_text_is_shown_as_it_is(self):
        pages = [
            plugin_util.markdown_to_safe_html(text)
            for _, [text] in tensors("kinds", "texts/text_summary")
        ]
        shown = [
            re.fullmatch(r"<p>([^<]*)</p>|<pre><code>([^<]*)\n</code></pre>", page)
            for page in pages
        ]
        self.assertEqual([match and html.unescape(match[1] or match[2]) for match in shown], TEXTS)
        self.assertEqual(tensors("kinds", "marked/text_summary"), [(1, [b"**bold**"])])
        self.assertEqual(tensors("kinds", "stray/text_summary"), [(1, ["a\ufffdb".encode()])])

    def test_a_resumed_run_has_each_step_once(self):
        expected = [(1, 1), (2, 1), (3, 1), (4, 2), (5, 2)]
        for run, tag in (("resumed", "loss"), ("resumed/pair_a", "pair")):
            self.assertEqual(tensors(run, tag), expected)
            self.assertEqual(
                [(event.step, event.value) for event in read(run).Scalars(tag)], expected
            )


if __name__ == "__main__":
    unittest.main()
