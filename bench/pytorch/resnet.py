"""Image classifiers on 224x224 pictures: a whole training step, and inference."""

import mode
import torch
from torch import nn
from torch.nn import functional as F

try:
    from torchvision import models
except ImportError:
    import plain_resnet as models

CLASSES = 1000


def batch_of(size):
    return torch.randn(size, 3, 224, 224), torch.randint(CLASSES, (size,))


def training_step(model, batch, dtype=None):
    images, labels = batch_of(batch)
    model, images = mode.laid_out(model), mode.laid_out(images)
    optimizer = mode.optimizer(torch.optim.SGD, model.parameters(), lr=0.001, momentum=0.9)
    loss = mode.autocast(images.device, dtype, lambda: F.cross_entropy(model(images), labels))
    return mode.training_step(optimizer, loss)


def inference(batch):
    model, images = mode.laid_out(models.resnet50().eval()), mode.laid_out(batch_of(batch)[0])
    return torch.inference_mode()(lambda: model(images))


def convolution(inputs, outputs, side, stride, groups=1):
    layer = nn.Conv2d(inputs, outputs, side, stride, side // 2, groups=groups, bias=False)
    return [layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def mobilenet(batch):
    """MobileNet V1 at half its width."""
    layers, planes = convolution(3, 16, 3, 2), 16
    for outputs in (32, 64, 64, 128, 128, 256, 256, 256, 256, 256, 256, 512, 512):
        stride = 2 if outputs > max(planes, 32) else 1
        layers += convolution(planes, planes, 3, stride, planes)
        layers += convolution(planes, outputs, 1, 1)
        planes = outputs
    head = [nn.AvgPool2d(7), nn.Flatten(), nn.Linear(planes, CLASSES)]
    return training_step(nn.Sequential(*layers, *head), batch)


CASES = {
    "resnet50": lambda *arguments: training_step(models.resnet50(), *arguments),
    "resnet18": lambda batch: training_step(models.resnet18(), batch),
    "torch7Style": lambda batch: training_step(models.resnet50(), batch),
    "inference": inference,
    "mobilenet": mobilenet,
}
