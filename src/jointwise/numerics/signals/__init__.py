"""Filters, smoothers and derivatives of sampled signals. Time is axis 0."""
