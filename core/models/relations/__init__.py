"""Equalities between responses: found in the plots, and made to hold in every prediction."""
