"""The partition function: by enumeration where that is possible, else by annealing."""
