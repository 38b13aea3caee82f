"""Users' tables to series on a time grid, and back."""
