"""Prediction-powered estimators."""
