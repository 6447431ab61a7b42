"""Hydra configuration, installed as `tabbench.conf`."""
