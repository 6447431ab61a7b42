"""Set up a virtual environment with this checkout in it: python scripts/install.py FOLDER [EXTRA]."""

import importlib.util
import shutil
import subprocess
import sys
import venv
from pathlib import Path

# The default Linux build of torch brings 3 GB of CUDA libraries. Its makers publish one without them here.
CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def site_packages(python: str) -> Path:
    code = "import sysconfig; print(sysconfig.get_path('purelib'))"
    return Path(subprocess.check_output([python, "-c", code], text=True).strip())


def provide_torch(python: str) -> None:
    """Reuse an installed torch, or take the CPU build on a Linux machine with no GPU. Otherwise pip chooses."""
    if (site_packages(python) / "torch").is_dir():
        return
    if (installed := importlib.util.find_spec("torch")) and installed.origin:
        (site_packages(python) / "installed-torch.pth").write_text(f"{Path(installed.origin).parents[1]}\n")
    elif sys.platform == "linux" and not shutil.which("nvidia-smi"):
        print("No GPU found: installing the CPU build of torch.", flush=True)
        command = [python, "-m", "pip", "install", "--no-deps", "--index-url", CPU_INDEX, "torch"]
        if subprocess.run(command, capture_output=True).returncode:
            print("That build is out of reach: installing the default one.", flush=True)


def main(folder: str, extra: str = "") -> int:
    if sys.version_info < (3, 14):  # noqa: UP036
        sys.exit("tabbench needs Python 3.14 or newer. Name one, as in: make run PYTHON=python3.14")
    python = str(Path(folder, "bin", "python"))
    if not Path(python).exists():
        venv.create(folder, with_pip=True, symlinks=True)
    provide_torch(python)
    print(f"Installing tabbench into {folder}.", flush=True)
    return subprocess.call([python, "-m", "pip", "install", "--quiet", "--editable", f".[{extra}]" if extra else "."])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
