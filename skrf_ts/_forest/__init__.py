"""A random forest: growing it, walking it, and its estimators."""
