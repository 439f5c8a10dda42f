"""Writes report.html, one page that makes no request and is complete without its script.

Plugins offer sections as lists of blocks (model/blocks.py). `markup` turns the blocks into HTML, through
`listings`, `bars`, `charts` and `lanes`. `page` puts the `opening` and the sections together. The sections
that every run has are in `sections` and `paths`. All elements are built by `elements.tag`, which escapes.
"""
