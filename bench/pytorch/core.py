"""The same work as moonflow/core.lua."""

import operator
import subprocess
import sys
from functools import partial

import mode
import torch
from torch import nn


def block(inputs, outputs):
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
    return convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True), nn.MaxPool2d(2)


def convnet(batch):
    head = nn.Flatten(), nn.Linear(3136, 128), nn.ReLU(inplace=True), nn.Linear(128, 10)
    net, criterion = nn.Sequential(*block(1, 32), *block(32, 64), *head), nn.CrossEntropyLoss()
    images, labels = torch.randn(batch, 1, 28, 28), torch.randint(10, (batch,))
    net, images = mode.laid_out(net), mode.laid_out(images)
    optimizer = mode.optimizer(torch.optim.SGD, net.parameters(), lr=0.001, momentum=0.9)
    return mode.training_step(optimizer, lambda: criterion(net(images), labels))


# A partial, unlike a lambda, adds no Python frame to the call that is timed.
CASES = {
    "convnet": convnet,
    "addInPlace": lambda size: partial(torch.randn(size).add_, torch.randn(size)),
    "add": lambda size: partial(operator.add, torch.randn(size), torch.randn(size)),
    "startUp": lambda: partial(subprocess.check_call, [sys.executable, "-c", "import torch.nn"]),
}
