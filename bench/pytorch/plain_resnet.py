"""torchvision's ResNet-50, for a machine that has PyTorch alone."""

from torch import nn


def normalized(inputs, outputs, side, stride=1):
    layer = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return [layer, nn.BatchNorm2d(outputs)]


class Bottleneck(nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.body = nn.Sequential(
            *normalized(inputs, width, 1),
            nn.ReLU(inplace=True),
            *normalized(width, width, 3, stride),
            nn.ReLU(inplace=True),
            *normalized(width, 4 * width, 1),
        )
        keeps = inputs == 4 * width
        self.shortcut = None if keeps else nn.Sequential(*normalized(inputs, 4 * width, 1, stride))

    def forward(self, x):
        return self.body(x).add_(x if self.shortcut is None else self.shortcut(x)).relu_()


def resnet50():
    layers, planes = [*normalized(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)], 64
    for width, depth in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(depth):
            layers.append(Bottleneck(planes, width, 2 if width > 64 and block == 0 else 1))
            planes = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(planes, 1000))
