"""Settings worked out from real files, for `cppol init --from`."""
