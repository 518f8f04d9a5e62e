"""One plain function for each step of a night, and the order that they run in."""
