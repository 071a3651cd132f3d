"""The mathematics that all the estimators share."""
