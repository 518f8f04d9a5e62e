"""A night that is read again keeps the spelling of its ids, and so its answers."""

import uuid

import numpy as np

from tests.monitors import Site, traffic


def test_a_night_stored_with_bare_uuids_keeps_its_answers(tmp_path):
    site, rng = Site(tmp_path), np.random.default_rng(0)
    ids = [uuid.uuid5(uuid.NAMESPACE_URL, str(row)) for row in range(600)]
    pool = traffic(rng, 600)
    site.write_pool(1, pool.assign(id=[name.hex for name in ids]))
    site.run(1)
    site.answer_all()
    assert site.run(1)["verdict"] == "ok"
    for number, rows in ((1, pool), (2, traffic(rng, 600))):
        site.write_pool(number, rows.assign(id=[name.bytes for name in ids]))
    site.backfill(1, 2, "--redo")
    assert site.show(1)["verdict"] == "ok"
    assert [site.predictions(number)["id"].iloc[0] for number in (1, 2)] == [ids[0].hex, str(ids[0])]
