"""The POP efficiencies, and the page that shows a result."""
