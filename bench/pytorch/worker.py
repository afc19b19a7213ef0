"""PyTorch's side of the benchmark. bench/Worker.lua describes the requests."""

import importlib
import sys
import time

import mode
import torch


class Requests:
    step = gpu = None
    place = torch.device("cpu")

    def describe(self):
        target = self.gpu or torch.backends.cpu.get_cpu_capability().lower()
        return f"PyTorch {torch.__version__} ({target})"

    def device(self, name):
        self.place = torch.device(name)
        if name != "cpu":
            torch.backends.cudnn.benchmark = True
            torch.backends.cuda.enable_math_sdp(False)  # attention is fused, or an error
            self.synchronize, self.gpu = torch.cuda.synchronize, torch.cuda.get_device_name()
        return ""

    def synchronize(self):
        pass

    def mode(self, name):
        mode.tuned, mode.captured = name != "default", name == "captured"
        return ""

    def prepare(self, group, case, *words):
        self.step = None
        torch.cuda.empty_cache()
        arguments = [int(word) if word.isdigit() else word for word in words]
        torch.manual_seed(1)
        # A default device sends each call through Python, so the steps run without one.
        with self.place:
            self.step = importlib.import_module(group).CASES[case](*arguments)
        return ""

    def loss(self):
        return self.step().item()

    def time(self, count):
        step = self.step
        start = time.perf_counter()
        for _ in range(int(count)):
            step()
        self.synchronize()
        return time.perf_counter() - start


requests = Requests()
for line in sys.stdin:
    name, *words = line.split()
    try:
        print("ok", getattr(requests, name)(*words), flush=True)
    except Exception as problem:
        print("error PyTorch:", repr(problem).splitlines()[0], flush=True)
