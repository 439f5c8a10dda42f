"""Write a timeline of the kept ranks for ui.perfetto.dev."""
