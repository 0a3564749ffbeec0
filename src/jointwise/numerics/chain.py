"""Minimises a quadratic whose terms form a chain, as those of a spline fit do.

Link j touches the blocks x_j .. x_(j + reach - 1), and some unknowns s that all links share. Each block is
eliminated as soon as its last link has passed, so time is linear in the links.
"""

from collections.abc import Callable, Iterable

import numpy as np

from ..base.arrays import Floats

_KEPT_ENTRIES = 2**24  # Of the factor. A longer chain is cut into stretches, and the earlier ones are factored twice.


def solve_chain(
    links: Callable[[int, int], Iterable[Floats]], count: int, size: int, reach: int, shared: Floats
) -> tuple[Floats, Floats]:
    """The blocks, (count + reach - 1, size), and s at the minimum.

    A term is a symmetric matrix A, and adds z^T A z / 2 for z = (its blocks, s, 1).

    Args:
        links: Gives the terms of links `start` to `stop - 1`, which are overwritten.
        count: Of links.
        size: Of a block.
        reach: The blocks in a link.
        shared: A term in (s, 1) alone.

    Raises:
        numpy.linalg.LinAlgError: The quadratic has no single minimum.
    """
    from scipy.linalg import cho_factor, cho_solve
    from scipy.linalg.lapack import dtrtri

    open_size = (reach - 1) * size
    front = np.zeros((open_size + len(shared),) * 2)  # What the links so far say of the unknowns that are still open.
    front[open_size:, open_size:] = shared
    places = ((slice(open_size), slice(open_size)), (slice(open_size, None), slice(reach * size, None)))

    def eliminate(start: int, stop: int, front: Floats) -> tuple[Floats, list[Floats]]:
        gains = []
        for term in links(start, stop):
            for old_rows, rows in places:
                for old_columns, columns in places:
                    term[rows, columns] += front[old_rows, old_columns]
            inverse = dtrtri(np.linalg.cholesky(term[:size, :size]), lower=True)[0]
            coupling = inverse @ term[:size, size:]
            front = term[size:, size:] - coupling.T @ coupling
            gains.append(inverse.T @ coupling)
        return front, gains

    length = max(_KEPT_ENTRIES // (size * len(front)), 1)
    stretches, gains = [], list[Floats]()
    for stop in range(count, 0, -length)[::-1]:
        stretches.append((max(stop - length, 0), stop, front))
        gains.clear()
        front, gains = eliminate(*stretches[-1])

    last = np.append(cho_solve(cho_factor(front[:-1, :-1], check_finite=False), -front[:-1, -1]), 1.0)
    blocks = np.empty((count + reach - 1, size))
    blocks[count:], common = last[:open_size].reshape(-1, size), last[open_size:]
    for start, stop, front in reversed(stretches):
        gains = gains or eliminate(start, stop, front)[1]
        for j in reversed(range(start, stop)):
            blocks[j] = -gains.pop() @ np.concatenate([blocks[j + 1 : j + reach].ravel(), common])
    return blocks, common[:-1]
