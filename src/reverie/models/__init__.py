"""Parameters and mathematics, one file for each family of models."""
