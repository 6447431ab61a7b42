import pytest
import torch

from tabbench.backbones.weights import new_network, save_checkpoint


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A small checkpoint with random weights for each backbone, for tests of mechanics."""
    paths = {}
    for backbone, more in (("histpfn", {"bin_width": 32}), ("tabpfn", {})):
        network = new_network(backbone, {"width": 32, "heads": 2, "layers": 2, "hidden": 32, **more}, seed=0)
        generator = torch.Generator().manual_seed(0)
        for weight in network.parameters():
            weight.data += 0.05 * torch.randn(weight.shape, generator=generator)
        paths[backbone] = tmp_path_factory.mktemp("tiny") / backbone
        save_checkpoint(network, paths[backbone], {})
    return paths


@pytest.fixture
def calls(monkeypatch):
    """calls(owner, name) records the arguments of each call to a method, which still runs."""

    def watch(owner, name):
        seen, method = [], getattr(owner, name)

        def recorded(self, *arguments, **keywords):
            seen.append(arguments)
            return method(self, *arguments, **keywords)

        monkeypatch.setattr(owner, name, recorded)
        return seen

    return watch
