import pytest

from tabbench.command import parse_settings
from tabbench.pretrain.settings import Settings

SIZES = {
    "histpfn": "width=16 heads=1 layers=1 hidden=16 bin_width=32",
    "tabpfn": "width=16 heads=1 layers=1 hidden=16",
}


@pytest.fixture
def words(tmp_path):
    """The command line of a tiny run in a folder under tmp_path. Later words override earlier ones."""

    def make(folder, *more, backbone="histpfn"):
        warm = any(word.startswith("start=") for word in more)
        sizes = [] if warm else [f"network.{size}" for size in SIZES[backbone].split()]
        usual = ["step_rows=512", "validation_tables=0", "warmup_steps=2", "device=cpu", "prior.window=0"]
        return [f"output_dir={tmp_path / folder}", f"backbone={backbone}", *sizes, *usual, *more]

    return make


@pytest.fixture
def train(words):
    from tabbench.pretrain.loop import pretrain

    return lambda *args, **kwargs: pretrain(parse_settings(Settings, words(*args, **kwargs)))
