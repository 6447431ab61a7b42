"""The two networks, their checkpoints and the bundled weights. Importing the package does not import torch."""
