"""The report's settings, apart from the libraries that `--help` should not wait for."""

from dataclasses import dataclass, field


@dataclass
class Settings:
    """Turn stored runs into <output_dir>/tables/, figures/ and report.html. Runs no model.

    usage: python -m tabbench.report [key=value ...]

      output_dir      the store to read, and where the report goes
      reference       true adds this project's measured results, false never does;
                      unset, they are shown only while the default store is empty
      reference_file  the results.csv that reference=true reads
      pool            the baseline runs that give each table its bounds: own, published
                      (the benchmark's, downloaded once), or the path of a benchmark_total.csv
      exclude         tables to leave out, e.g. 'exclude=[pol,mixed_classification/electricity]'
    """

    output_dir: str = "outputs"
    reference: bool | None = None
    reference_file: str = "outputs/reference/results.csv"
    pool: str = "own"
    exclude: list[str] = field(default_factory=list)
