"""The same work as moonflow/lstm.lua: the cell is written out, not taken from nn.LSTM."""

import mode
import torch
from torch import nn
from torch.nn import functional as F


class Cell(nn.Module):
    def __init__(self, input_size, units):
        super().__init__()
        self.from_input = nn.Linear(input_size, 4 * units)
        self.from_hidden = nn.Linear(units, 4 * units)

    def forward(self, x, c, h):
        write, forget, output, candidate = (self.from_input(x) + self.from_hidden(h)).chunk(4, 1)
        c = torch.sigmoid(forget) * c + torch.sigmoid(write) * torch.tanh(candidate)
        return c, torch.sigmoid(output) * torch.tanh(c)


def training_step(layers, units, batch, length, vocabulary):
    cells = [Cell(vocabulary if layer == 0 else units, units) for layer in range(layers)]
    decoder = nn.Linear(units, vocabulary)
    parameters = nn.ModuleList([*cells, decoder]).parameters()
    optimizer = mode.optimizer(torch.optim.SGD, parameters, lr=0.001)
    text = torch.randint(vocabulary, (length + 1, batch))
    one_hot, zeros = F.one_hot(text[:-1], vocabulary).float().unbind(), torch.zeros(batch, units)

    def step():
        optimizer.zero_grad()
        states, loss = [(zeros, zeros)] * layers, 0
        for x, target in zip(one_hot, text[1:]):
            for layer, cell in enumerate(cells):
                states[layer] = cell(x, *states[layer])
                x = states[layer][1]
            loss = loss + F.nll_loss(F.log_softmax(decoder(x), 1), target)
        loss.backward()
        optimizer.step()

    return step


CASES = {"step": training_step}
