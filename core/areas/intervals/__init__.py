"""What plots tell of an area: corrections to its mean, and the variance of its error."""
