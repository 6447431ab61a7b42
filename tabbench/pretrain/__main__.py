"""`python -m tabbench.pretrain`."""

from tabbench.command import run_command
from tabbench.pretrain.settings import Settings, check


def _pretrain(settings: Settings) -> None:
    check(settings)  # before the wait for torch
    from tabbench.pretrain.loop import pretrain

    pretrain(settings)


if __name__ == "__main__":
    run_command(Settings, _pretrain)
