"""The same work as moonflow/numeric.lua."""

import mode
import torch
from torch import nn
from torch.nn import functional as F


def recommender(rows, width, batch, fields):
    table = nn.Embedding(rows, width, sparse=True)
    head = nn.Sequential(nn.Flatten(), nn.Linear(fields * width, 64), nn.ReLU(), nn.Linear(64, 1))
    ids, clicks = torch.randint(rows, (batch, fields)), torch.rand(batch, 1).round()
    optimizer = torch.optim.SGD([*table.parameters(), *head.parameters()], lr=0.01)
    return mode.training_step(
        optimizer, lambda: F.binary_cross_entropy_with_logits(head(table(ids)), clicks)
    )


def graph_network(nodes, edges, width):
    layers = nn.ModuleList([nn.Linear(width, width), nn.Linear(width, width), nn.Linear(width, 16)])
    features, labels = torch.randn(nodes, width), torch.randint(16, (nodes,))
    (sources, targets), weights = torch.randint(nodes, (2, edges)), torch.rand(edges, 1)

    def loss():
        h = features
        for i, layer in enumerate(layers):
            h = layer(h.relu() if i > 0 else h)
            h = torch.zeros_like(h).index_add_(0, targets, h.index_select(0, sources) * weights)
        return F.cross_entropy(h, labels)

    return mode.training_step(mode.optimizer(torch.optim.Adam, layers.parameters()), loss)


def equation(points, width):
    layers = [nn.Linear(1, width), nn.Tanh()]
    for _ in range(3):
        layers += [nn.Linear(width, width), nn.Tanh()]
    net, places = nn.Sequential(*layers, nn.Linear(width, 1)), torch.rand(points, 1)

    def loss():
        x = places.detach().requires_grad_()
        u = net(x)
        (slope,) = torch.autograd.grad(u.sum(), x, create_graph=True)
        (bend,) = torch.autograd.grad(slope.sum(), x, create_graph=True)
        return ((bend + u - places.sin()) ** 2).mean()

    return mode.training_step(mode.optimizer(torch.optim.Adam, net.parameters()), loss)


def oscillators(count, steps):
    start = torch.randn(2, count)

    def integrate():
        x, v = start
        for _ in range(steps):
            v = v - (x + x**3 * 0.1 + v * 0.05) * 0.01
            x = x + v * 0.01
        return x[0].item() + v[0].item()

    return integrate


CASES = {
    "recommender": recommender,
    "graphNetwork": graph_network,
    "equation": equation,
    "oscillators": oscillators,
}
