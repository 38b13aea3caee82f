"""Lags, windows, calendar terms and dummies."""
