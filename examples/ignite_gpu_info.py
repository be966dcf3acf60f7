"""GPU figures in Ignite's progress bar, in place of its own GpuInfo.

Usage: pip install pytorch-ignite tqdm, and then python examples/ignite_gpu_info.py
"""

import torch
from ignite.engine import Engine
from ignite.handlers import ProgressBar
from runvitals.ignite import GpuInfo

device = "cuda" if torch.cuda.is_available() else "cpu"
weights = torch.randn(256, 256, device=device)


def predict(engine: Engine, batch: torch.Tensor) -> torch.Tensor:
    return (batch.to(device) @ weights).argmax(dim=1)


engine = Engine(predict)
gpu_info = GpuInfo()
gpu_info.attach(engine, name="gpu")
ProgressBar(persist=True).attach(engine, metric_names="all")

engine.run(torch.randn(100, 64, 256), max_epochs=2)
print(gpu_info.run.summary())
