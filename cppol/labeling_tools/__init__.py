"""The labeling tools that cppol can push rows to and pull answers from. See protocol.py to add one."""
