"""What the new traffic is: groups of unfamiliar rows, and the topics that labels have named."""
