"""The largest input that cppol takes. It refuses more as soon as it can tell."""

MAX_CLASSES = 10_000
MAX_COLUMNS = 20_000
MAX_POOL_ROWS = 2_000_000_000
MAX_DEDUPLICATED_ROWS = 50_000_000
MAX_ANCHOR_ROWS = 2_000_000  # in one day
MAX_ADAPTIVE_ROWS = 250_000  # calibration and pool together: the neighbour search is quadratic
MAX_VERSIONS = 100  # of the model, in one night
MAX_SEGMENTS = 100
MAX_SHEET_ROWS = 100_000
MAX_SHEET_BYTES = 100 * 2**20
