"""File I/O, through MPI or POSIX: its time, its bytes, and the costliest calls and files."""
