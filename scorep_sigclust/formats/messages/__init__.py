"""Read messages.zip, which holds the MPI events of all ranks.

A location's *script* is its MPI calls and the records inside them, without times. Its *stamps* are the times
and attributes of those events. A time is stored only as its *cell*, which is a fixed number of ticks long.
"""
