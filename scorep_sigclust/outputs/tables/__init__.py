"""Build the tables that every result has, and write the file that stores all tables."""
