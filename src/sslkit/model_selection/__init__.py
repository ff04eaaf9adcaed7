"""Evaluation and calibration that know which rows are unlabeled."""
