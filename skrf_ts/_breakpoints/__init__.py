"""Piecewise polynomial regression."""
