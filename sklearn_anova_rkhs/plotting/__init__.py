"""Display classes, which follow those of scikit-learn."""
