"""The recursive forecaster."""
