"""Judging a model: backtest, leak check and forest report."""
