"""What the store holds, as frozen values. Their fields are the store's format."""
