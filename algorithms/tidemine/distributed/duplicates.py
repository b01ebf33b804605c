"""Events that more than one site holds. The workers compare hashes, so no event travels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Ints
from tidemine.errors import InputError


class Identities(NamedTuple):
    """A site's events that have ids, as `Rows` hashes them. A void's fingerprint is 0."""

    path: str
    handles: Ints
    fingerprints: Ints


def find_duplicates(sites: Sequence[Identities]) -> list[Ints]:
    """For each site, the fingerprints of its events that an earlier site has."""
    handles = np.concatenate([site.handles for site in sites])
    fingerprints = np.concatenate([site.fingerprints for site in sites])
    site_of = np.repeat(np.arange(len(sites)), [len(site.handles) for site in sites])
    _, firsts, kinds = np.unique(handles, return_index=True, return_inverse=True)
    earliest = firsts[kinds]
    if len(revisions := np.flatnonzero(fingerprints != fingerprints[earliest])):
        later, earlier = (sites[site_of[event]].path for event in (revisions[0], earliest[revisions[0]]))
        raise InputError(
            f"{later} revises or voids an event of {earlier}, which sites cannot do: mine them as one file"
        )
    repeats = (earliest != np.arange(len(handles))) & (fingerprints != 0)
    return [fingerprints[repeats & (site_of == site)] for site in range(len(sites))]
