import subprocess
import sys
from pathlib import Path

REFERENCE = Path(__file__).parents[2] / "outputs" / "reference" / "results.csv"


def test_the_shipped_results_redraw_and_are_not_taken_for_the_user_s(tmp_path):
    command = [sys.executable, "-m", "tabbench.report", f"output_dir={tmp_path}", f"reference_file={REFERENCE}"]
    subprocess.run(command, check=True, capture_output=True)
    names = {path.stem for path in tmp_path.glob("*/*")}
    assert {"table1", "figure2", "appendix_a", "retrieval_size"} <= names
    assert not any(name.startswith("your_") for name in names)
