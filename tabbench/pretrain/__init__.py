"""The synthetic prior and the loop that trains a backbone on it. Importing the package does not import torch."""
