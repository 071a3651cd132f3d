"""Functions of one input, and their products over the training rows."""
