"""Check a result against the input that it was made from."""
