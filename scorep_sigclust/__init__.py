"""Cluster the MPI ranks of a Score-P run and keep a representative of each cluster."""

__version__ = "0.1.0"
