"""TensorBoard curves and each GPU's means and maxima, in place of InnerEye's ResourceMonitor.

Usage: python examples/tensorboard_and_csv.py, and then tensorboard --logdir logs
"""

import json
import time

import runvitals

TABLE = "outputs/aggregate_resource_usage.csv"

monitor = runvitals.watch(gpus="all", log_every=0.2, tensorboard="logs", aggregate_csv=TABLE)
monitor.start()

end = time.monotonic() + 0.6
while time.monotonic() < end:
    sum(range(10**5))

monitor.stop()
print(json.dumps(runvitals.read_aggregate_csv(TABLE), indent=2))
