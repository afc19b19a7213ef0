"""The same work as moonflow/loader.lua, which makes the photographs."""

import warnings

from timm.data import create_transform
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

warnings.filterwarnings("ignore", "This DataLoader will create")  # more workers than cores


def swin(workers):
    transform = create_transform(
        224,
        is_training=True,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="bicubic",
        re_prob=0.25,
        re_mode="pixel",
    )
    photos = ImageFolder("build/bench-photos", transform)
    # Forking is the quickest way to start workers, though not every Python's default.
    loader = DataLoader(
        photos, batch_size=32, shuffle=True, num_workers=workers, multiprocessing_context="fork"
    )

    def epoch():
        assert sum(len(images) for images, _ in loader) == len(photos)

    return epoch


CASES = {"swin": swin}
