"""Users' data as rows of numbers, and rows of numbers as users' data."""
