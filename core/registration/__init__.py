"""Finds the true places of field plots, from their trees and the canopy."""
