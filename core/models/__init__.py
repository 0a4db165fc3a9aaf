"""Learners, their validation, the model file, and maps made with a model."""
