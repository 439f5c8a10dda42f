"""Turn classes of equal signatures into clusters, with their representatives, reasons and error.

Start with steps.py, which the pipeline calls, and behaviour.py, which has the steps of the default clusterer.
"""
