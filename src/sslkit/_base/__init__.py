"""What all the estimators share: base classes, validation, and the reading of labels."""
