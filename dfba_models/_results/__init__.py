"""What runs return, and their pictures."""
