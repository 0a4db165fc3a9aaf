"""Studies that help to choose a method, the predictors and the number of plots."""
