"""The learners. Each is a scikit-learn estimator whose fitted state is a plain function."""
