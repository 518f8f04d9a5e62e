"""The check that no id stands twice in a pool."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from cppol import inputs
from cppol.errors import InputError
from cppol.scan.key_slices import sorted_slices
from cppol.scan.prepare import Prepared
from cppol.store.tables import read_parts

_SUSPECTS = 1000


def refuse_duplicates(prepared: Prepared, parts: Sequence[str], rows: int) -> None:
    """Sort the ids' keys, a slice of them at a time, and confirm a repeat on the ids themselves."""
    setup = prepared.setup
    tables = read_parts(setup.folder, setup.workspace, parts, ["id_key"])
    for keys in sorted_slices((table["id_key"].to_numpy() for table in tables), rows):
        suspects = pa.array(keys[1:][keys[1:] == keys[:-1]][:_SUSPECTS])
        if not len(suspects):
            continue
        ids: Counter[str] = Counter()
        for table in read_parts(setup.folder, setup.workspace, parts, ["id", "id_key"]):
            ids.update(table["id"].filter(pc.is_in(table["id_key"], suspects)).to_pylist())
        repeated, times = ids.most_common(1)[0]
        if times > 1:
            raise InputError(
                f"{_files_with(repeated, prepared)}: duplicate ids in the pool's "
                f"`{setup.config.data.columns.id}` column, such as {repeated!r}. An id must be unique within "
                "a night. Remove the repeated rows, or the file that came twice. "
                + (
                    "These rows differ, so data.drop_repeats cannot choose one."
                    if setup.config.data.drop_repeats
                    else "To drop rows that come twice unchanged, set data.drop_repeats = true."
                )
            )


def _files_with(row: str, prepared: Prepared) -> str:
    config, night = prepared.setup.config, prepared.setup.night
    names = [
        s.checked.file.name for s in prepared.pool.shards() if inputs.look_up([s], config, night, [row], [])
    ]
    return " and ".join(list(dict.fromkeys(names))[:3])
