"""The default estimators, which try several assumptions and blend them by the evidence.

`base.BaseDefault._fit` is their one life cycle.
"""
