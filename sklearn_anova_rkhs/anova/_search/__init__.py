"""The choice of terms by marginal likelihood."""
