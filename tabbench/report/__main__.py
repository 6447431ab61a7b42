"""`python -m tabbench.report`."""

from tabbench.command import run_command
from tabbench.report.settings import Settings


def _report(settings: Settings) -> None:
    from tabbench.report.build import make_report

    print(make_report(settings))


if __name__ == "__main__":
    run_command(Settings, _report)
