"""The `cppol` command."""
