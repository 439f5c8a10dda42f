"""Write messages.zip, which holds every rank's MPI events. Its format is in formats.messages."""
