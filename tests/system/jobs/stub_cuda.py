"""Stands in for the part of torch.cuda that needs a GPU. Any call not listed here fails."""

import sys
import types


class StubCuda:
    def __init__(self, uuids):
        self.uuids = uuids
        self.initialized = False
        self.stats = [self.stats_of(0, 0) for _ in uuids]
        self.synchronized = []
        self.on_synchronize = lambda: None

    def install(self):
        sys.modules["torch"] = types.ModuleType("torch")
        sys.modules["torch"].cuda = self
        return self

    @staticmethod
    def stats_of(allocated, reserved, peak=0, ooms=0):
        return {
            "allocated_bytes": {"all": {"current": allocated, "peak": peak or allocated}},
            "reserved_bytes": {"all": {"current": reserved, "peak": reserved}},
            "num_ooms": ooms,
        }

    def use(self, index, *figures, **more):
        self.stats[index] = self.stats_of(*figures, **more)
        self.initialized = True

    def is_initialized(self):
        return self.initialized

    def device_count(self):
        assert self.initialized
        return len(self.uuids)

    def current_device(self):
        assert self.initialized
        return len(self.uuids) - 1

    def get_device_properties(self, index):
        assert self.initialized
        return types.SimpleNamespace(uuid=self.uuids[index].removeprefix("GPU-"))

    def memory_stats_as_nested_dict(self, index):
        return self.stats[index]

    def is_current_stream_capturing(self):
        return False

    def synchronize(self, index):
        self.synchronized.append(index)
        self.on_synchronize()
