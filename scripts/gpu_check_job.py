"""The job of scripts/gpu-check: holds memory on cuda:0, and obeys "idle" and "busy" on its input.

It answers each order with what PyTorch says of the device.
"""

import json
import os
import select
import sys

import torch


def main() -> None:
    device = torch.cuda.get_device_properties(0)
    ballast = torch.ones(min(2**31, device.total_memory // 8), dtype=torch.uint8, device="cuda")
    matrix = torch.randn(4096, 4096, dtype=torch.float16, device="cuda")
    product = matrix @ matrix

    while order := sys.stdin.readline().strip():
        torch.cuda.synchronize()
        answer = {
            "pid": os.getpid(),
            "uuid": str(device.uuid),
            "reserved_bytes": torch.cuda.memory_reserved(),
            "free_bytes": torch.cuda.mem_get_info()[0],
        }
        print(json.dumps(answer), flush=True)
        while order == "busy" and not select.select([sys.stdin], [], [], 0)[0]:
            for _ in range(100):
                torch.mm(matrix, matrix, out=product)
            torch.cuda.synchronize()
    del ballast


if __name__ == "__main__":
    main()
