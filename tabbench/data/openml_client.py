"""Fetches one table with the `openml` client. Run as a script: DATASET_ID RESULT_PATH TIMEOUT_SECONDS."""

import os
import sys
from typing import Any

import openml
import pandas as pd
import requests
import urllib3


def limit_silence(seconds: float) -> None:
    """The client has no timeout setting. Its API calls and its Parquet downloads both end in this method."""
    urlopen = urllib3.HTTPConnectionPool.urlopen

    def urlopen_with_timeout(*args: Any, **options: Any) -> Any:
        return urlopen(*args, **{**options, "timeout": seconds})

    urllib3.HTTPConnectionPool.urlopen = urlopen_with_timeout  # type: ignore[method-assign]


def fetch(dataset_id: int) -> pd.DataFrame:
    openml.config.server = os.environ.get("TABBENCH_OPENML_SERVER") or openml.config.server
    openml.config.set_retry_policy("human", 2)
    dataset = openml.datasets.get_dataset(dataset_id)
    features, target, _, _ = dataset.get_data(target=dataset.default_target_attribute)
    return pd.concat([features, target], axis=1)


def main(dataset_id: str, result: str, seconds: str) -> None:
    limit_silence(float(seconds))
    try:
        fetch(int(dataset_id)).to_pickle(result)
    except requests.Timeout:
        print(f"no answer in {seconds} seconds")
    except requests.ConnectionError:
        print("no connection")
    except Exception as error:  # the client raises a bare Exception for a Parquet file that it cannot read
        cause = error.__cause__ or error
        print(f"{type(cause).__name__}: {' '.join(str(cause).split())[:200].rstrip('.')}")
    else:
        return
    sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
