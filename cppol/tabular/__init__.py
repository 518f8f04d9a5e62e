"""Tables as people save them: CSV, TSV and .xlsx, with titles, empty rows and untidy headers."""

from cppol.tabular.text_table import read_text_table

__all__ = ["read_text_table"]
