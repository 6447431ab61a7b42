"""An outside estimator that records each fit, and misbehaves on request."""

import os
import signal
import time
from pathlib import Path

import numpy as np


class Probe:
    def __init__(self, random_state=None, fault=None, seconds=0.0, shift=0.0, weights=None, verbose=0):
        self.random_state, self.fault, self.seconds, self.shift = random_state, fault, seconds, shift

    def fit(self, X, y, groups=None):
        fields = [self.random_state, self.shift, self.fault, float(y.sum()), os.getpid(), os.environ["OMP_NUM_THREADS"]]
        with Path("fits.log").open("a") as log:
            log.write(" ".join(map(str, [*fields, groups is not None])) + "\n")
        time.sleep(self.seconds)
        while self.fault == "hang" and not Path("mended").exists():
            time.sleep(0.05)
        if not Path("mended").exists():
            if self.fault == "raise":
                raise RuntimeError("no\ngood")
            if self.fault == "memory":
                np.empty(2**60, dtype=np.uint8)
            if self.fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if self.fault == "exit":
                os._exit(3)
        self.mean_ = np.nan if self.fault == "blank" and not Path("mended").exists() else y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_ + self.shift)
