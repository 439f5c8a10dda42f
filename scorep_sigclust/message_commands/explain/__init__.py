"""Say why ranks fall into different classes."""
