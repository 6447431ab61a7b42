from pathlib import Path

from scripts.restore_runs import restore


def test_restored_runs_count_as_done_and_replace_none(bench):
    bench.run(*bench.probe, "folds=1")
    restore(Path("outputs/results.csv"), Path("copy"))
    assert Path("copy/results.csv").read_bytes() == Path("outputs/results.csv").read_bytes()

    assert bench.run(*bench.probe, "folds=2", "output_dir=copy").status == 0
    assert len(bench.fits()) == len(bench.results("copy")) == 2

    whole = {path: path.read_bytes() for path in Path("outputs").glob("runs/*/*")}
    restore(Path("copy/results.csv"), Path("outputs"))
    assert len(bench.results()) == 2
    assert {path: path.read_bytes() for path in whole} == whole
