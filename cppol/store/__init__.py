"""cppol's own store: immutable JSON and Parquet files, and a manifest that is written last."""
