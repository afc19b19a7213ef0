"""The same work as moonflow/pictures.lua."""

import mode
import torch
from torch import nn
from torch.nn import functional as F
from torchvision import models


def classifier_step(model, images):
    labels = torch.randint(10, (len(images),))
    model, images = mode.laid_out(model, images.dim()), mode.laid_out(images, images.dim())
    optimizer = mode.optimizer(torch.optim.AdamW, model.parameters(), lr=1e-4)
    return mode.training_step(optimizer, lambda: F.cross_entropy(model(images), labels))


class Vit(nn.Module):
    def __init__(self, layers, width):
        super().__init__()
        options = {"dropout": 0, "activation": "gelu", "batch_first": True, "norm_first": True}
        self.patches = nn.Conv2d(3, width, 16, 16)
        self.places = nn.Parameter(torch.zeros(196, width))
        self.body = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(width, width // 64, 4 * width, **options)
                for _ in range(layers)
            ),
            nn.LayerNorm(width),
        )
        self.head = nn.Linear(width, 1000)

    def forward(self, images):
        tokens = self.patches(images).flatten(2).transpose(1, 2) + self.places
        return self.head(self.body(tokens).mean(1))


def convnext(batch):
    settings = [
        models.convnext.CNBlockConfig(width, following, depth)
        for width, following, depth in ((48, 96, 2), (96, 192, 2), (192, 384, 6), (384, None, 2))
    ]
    return classifier_step(models.ConvNeXt(settings), torch.randn(batch, 3, 224, 224))


def volumes(batch, side):
    layers, planes = [], 1
    for outputs in (16, 32, 64):
        convolution = nn.Conv3d(planes, outputs, 3, padding=1)
        layers += [convolution, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True), nn.MaxPool3d(2)]
        planes = outputs
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(planes * (side // 8) ** 3, 10))
    return classifier_step(model, torch.randn(batch, 1, side, side, side))


def generator(planes):
    layers, inputs = [], 100
    for outputs in (8 * planes, 4 * planes, 2 * planes, planes):
        window = (4,) if inputs == 100 else (4, 2, 1)
        layers += [nn.ConvTranspose2d(inputs, outputs, *window), nn.BatchNorm2d(outputs)]
        layers += [nn.ReLU(inplace=True)]
        inputs = outputs
    return nn.Sequential(*layers, nn.ConvTranspose2d(planes, 3, 4, 2, 1), nn.Tanh())


def critic(planes, normalised):
    layers, inputs = [], 3
    for outputs in (planes, 2 * planes, 4 * planes, 8 * planes):
        layers += [nn.Conv2d(inputs, outputs, 4, 2, 1)]
        layers += [nn.BatchNorm2d(outputs)] if normalised and inputs > 3 else []
        layers += [nn.LeakyReLU(0.2)]
        inputs = outputs
    return nn.Sequential(*layers, nn.Conv2d(inputs, 1, 4))


def dcgan(batch, planes):
    make, judge = mode.laid_out(generator(planes)), mode.laid_out(critic(planes, True))
    makers, judges = (
        mode.optimizer(torch.optim.Adam, net.parameters(), lr=2e-4) for net in (make, judge)
    )
    real, noise = mode.laid_out(torch.randn(batch, 3, 64, 64)), torch.randn(batch, 100, 1, 1)
    ones, zeros = torch.ones(batch, 1, 1, 1), torch.zeros(batch, 1, 1, 1)
    loss = F.binary_cross_entropy_with_logits

    def step():
        fake = make(noise)
        judges.zero_grad()
        (loss(judge(real), ones) + loss(judge(fake.detach()), zeros)).backward()
        judges.step()
        makers.zero_grad()
        loss(judge(fake), ones).backward()
        makers.step()

    return step


def penalty(batch, planes):
    judge, images = mode.laid_out(critic(planes, False)), torch.randn(batch, 3, 64, 64)
    images = mode.laid_out(images)

    def loss():
        x = images.detach().requires_grad_()
        score = judge(x).sum()
        (slope,) = torch.autograd.grad(score, x, create_graph=True)
        return score / batch + ((slope.flatten(1).norm(2, 1) - 1) ** 2).mean()

    return mode.training_step(mode.optimizer(torch.optim.Adam, judge.parameters(), lr=1e-4), loss)


CASES = {
    "swin": lambda batch: classifier_step(models.swin_t(), torch.randn(batch, 3, 224, 224)),
    "vit": lambda layers, width, batch: classifier_step(
        Vit(layers, width), torch.randn(batch, 3, 224, 224)
    ),
    "convnext": convnext,
    "volumes": volumes,
    "dcgan": dcgan,
    "penalty": penalty,
}
