import threading

import pytest
import torch

from tabbench.retrieval.threads import side_by_side


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(("costs", "threads_each"), [([1] * 9, 1), ([1, 2, 3], 2), ([9, 1, 1], 4), ([], None)])
def test_cores_are_shared_without_oversubscription_and_given_back(four_threads, costs, threads_each):
    results = dict(side_by_side(lambda piece: (piece, torch.get_num_threads()), dict(enumerate(costs))))
    assert results == {piece: (piece, threads_each) for piece in range(len(costs))}
    later = []
    thread = threading.Thread(target=lambda: later.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    assert [torch.get_num_threads(), *later] == [4, 4]
